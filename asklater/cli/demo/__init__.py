"""`asklater demo`: the whole product on this machine, with a Monday's packets to decide."""
