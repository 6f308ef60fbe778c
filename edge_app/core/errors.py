"""The one exception that users meet."""


class AisledError(Exception):
    """A fault that the user can mend. The message names the cause and the next step."""
