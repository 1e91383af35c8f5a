"""Which positions are rigid, flexible or have several states?"""
