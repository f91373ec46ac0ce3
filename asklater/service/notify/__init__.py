"""Who is told what, and the outbox through which it leaves."""
