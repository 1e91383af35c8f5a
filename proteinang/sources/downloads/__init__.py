"""Where does an identifier's file come from: a mirror, the cache or the network?"""
