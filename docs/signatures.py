"""Makes the API reference take each parameter's default from the signature.

Griffe gives all the names on one line of a docstring the type and default of the first.
"""

from collections import Counter

import griffe


class TrueDefaults(griffe.Extension):
    def on_class(self, *, cls, **_):
        for section in cls.docstring.parsed if cls.docstring else ():
            if section.kind is griffe.DocstringSectionKind.parameters:
                shared = Counter(entry.description for entry in section.value)
                for entry in section.value:
                    if entry.name in cls.parameters and shared[entry.description] > 1:
                        entry.default = cls.parameters[entry.name].default
                        if entry.description:
                            entry.annotation = cls.parameters[entry.name].annotation
