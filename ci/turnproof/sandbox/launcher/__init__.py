"""The small program that starts, confines and ends every process of every sandbox.

    turnproof -> launcher -> guard -> supervisor -> the attempt's processes

There is one launcher, which costs far less to fork than turnproof does. Each attempt gets a supervisor, which
holds its namespaces, and a guard, which ends whatever outlives the supervisor.

It runs without site-packages. Import only the standard library here, and only at the top of a file: a thread
that has been confined may be unable to read a module.
"""
