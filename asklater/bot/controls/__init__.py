"""The controls in a card's menu. A new one is a file here and a line in MENU."""

from asklater.bot.controls import edit, hand_over, other_tab, read, reject, write_in

# In the order that they are shown. Slack allows five at a time.
MENU = (
    read.CONTROL,
    edit.CONTROL,
    reject.CONTROL,
    write_in.CONTROL,
    hand_over.CONTROL,
    other_tab.CONTROL,
)
