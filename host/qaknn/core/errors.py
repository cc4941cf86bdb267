"""Expected failures. Each message says what is wrong and what to do next."""


class QaknnError(Exception):
    """Base of every failure that the user can put right."""


class TableError(QaknnError):
    """A file cannot be read, or can be read in more than one way."""


class SiteError(QaknnError):
    """A site's folder or layout is wrong, or lacks what was asked for."""


class ChoiceNeeded(SiteError):
    """A change can mean two things, and only the user knows which."""


class MethodError(QaknnError):
    """A method cannot work with this survey or these options."""


class LinkError(QaknnError):
    """The WSTA did not answer as it should. Trying again may help."""


class BoardError(QaknnError):
    """A board could not be found, flashed or set up."""
