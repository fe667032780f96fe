"""What a table of results shows.

There are three questions: the best member (`members`), point (`points`) and item (`items`). Each is
put to one of the `models`, which give predictions and contrasts.
"""
