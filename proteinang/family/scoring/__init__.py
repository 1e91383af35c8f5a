"""What is odd about a structure: a new one, or a member that is left out?"""
