"""A name as someone typed it after a slash command."""

import html

# Phones curl quotes, and a name copied from a message may come as code.
_QUOTES = "\"'`“”‘’"


def spellings(typed: str) -> list[str]:
    """As it came, and then without Slack's escapes and any quotes around it."""
    return list(dict.fromkeys([typed, html.unescape(typed).strip(_QUOTES)]))
