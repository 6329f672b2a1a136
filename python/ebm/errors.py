"""What a call raises, and what it warns of. Each message is one line that names the file and the cause."""


class Error(Exception):
    """Any failure of ebm's, other than a lack of memory."""


class InputError(Error):
    """A file cannot be read, is damaged, is past a limit, or is of a kind that ebm does not read."""


class ArgumentError(Error, ValueError):
    """The caller asked for something that makes no sense."""


class NotFoundError(Error, LookupError):
    """Nothing fits a name that the caller gave, or several things do."""


class DatabaseError(Error):
    """An index cannot be opened, read or written, or was made with another model."""


class ModelError(Error):
    """A model cannot be loaded or used."""


class DeviceError(Error):
    """There is no usable GPU, or it failed."""


class Notice(UserWarning):
    """Something was skipped, and why."""
