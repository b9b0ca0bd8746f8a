"""The intervals, in seconds, by which a server's client acts."""

TICK = 1.0  # between looks at a request in flight, and between doublings of a narrowed gate
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 10.0
SILENCE = 60.0  # the least that makes a request or a server suspect
GRACE = 10.0  # for a suspect to show life once a later request has been served
REMINDER = 60.0  # between two notices of the same trouble
CONNECT = 10.0


def pause(failures: int) -> float:
    return min(LONGEST_PAUSE, FIRST_PAUSE * (1 << min(failures - 1, 16)))
