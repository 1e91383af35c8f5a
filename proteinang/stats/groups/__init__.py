"""Do two groups differ, where, and by how much?"""
