"""Other programs' session files in, and ATIF out.

`finding` tells the sessions among some paths, and `formats` reads one. There is a reader for each format, and
all of them write through one `TraceBuilder`. Nothing here grades or prints.
"""
