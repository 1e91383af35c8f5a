"""Which members did the user name, in the config or a sheet, and where are their files?"""
