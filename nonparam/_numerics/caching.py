"""A `cached_property` with no lock.

That of Python 3.11 has one lock for all the instances of a class. Threads then queue for values
that they do not share, and a process forked while the lock is held waits for ever. This one is
like that of Python 3.12: threads that race may each compute the value.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            # An override that calls super() stores its own value last, which is the one kept.
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
