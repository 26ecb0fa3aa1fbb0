"""When does a cheap regex penalty suppress a formatting hack?"""
