"""What the bot does with a click, a form or a command."""
