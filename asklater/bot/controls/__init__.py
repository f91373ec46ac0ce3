"""A card's controls, besides its options. A new one is a file here and a line in MENU."""

from asklater.bot.controls import ask_agent, edit, hand_over, more_time, other_tab, read, reject, write_in

# In the order that they are shown. A menu holds five, and any more get a button in `Read all`.
MENU = (
    read.CONTROL,
    edit.CONTROL,
    reject.CONTROL,
    ask_agent.CONTROL,
    write_in.CONTROL,
    hand_over.CONTROL,
    more_time.CONTROL,
    other_tab.CONTROL,
)
