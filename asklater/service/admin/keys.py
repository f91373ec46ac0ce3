"""Making and revoking agents' keys."""

import base64
import secrets
from datetime import timedelta
from urllib.parse import urlsplit

from asklater.domain.config_values import member
from asklater.domain.errors import SetupError
from asklater.domain.keys import NAME_RULE, digest_of, is_a_name, new_token
from asklater.domain.times import iso
from asklater.service.admin.configuring import publish, settle_in
from asklater.service.review import homes
from asklater.service.transaction import Context
from asklater.storage import audit, feed, keys, outbox, tables


def add_key(
    context: Context, name: str, webhook: str | None = None, owner: str | None = None
) -> dict[str, str] | None:
    """Make a key and return what is shown once, or None if the name has one.

    A revoked name's new key gets its packets.
    """
    if not is_a_name(name):
        raise SetupError(f"A key's name must be {NAME_RULE}.")
    if name.casefold() in (audit.SERVICE, audit.OPERATOR):
        raise SetupError(f"The audit log uses the name {name} for itself. Choose another.")
    if webhook is not None and not _is_a_receiver(webhook):
        raise SetupError("--webhook must look like https://HOST/PATH, with no user, password or space in it.")
    if owner is not None and not (owner := member(owner)):
        raise SetupError("--owner must be a member id such as U0123456789 (profile > ⋮ > Copy member ID).")
    token = new_token(name)
    secret = webhook and f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    with context.transaction() as tx:
        earlier = _named(keys.everyone(tx.db), name)
        if earlier and (earlier.revoked_at is None or earlier.name != name):
            return None
        row = {"digest": digest_of(token), "made_at": tx.now, "revoked_at": None, "owner": owner}
        row |= {"previous_digest": None, "previous_until": None}
        row |= {"webhook_url": webhook, "webhook_secret": secret, "webhook_error": None}
        if earlier:
            keys.change(tx.db, earlier.seq, **row)
            # What the old key's receiver never got goes to the new one's.
            outbox.remove(tx.db, outbox.WEBHOOK, [earlier.seq])
            outbox.add(tx.db, outbox.WEBHOOK, [earlier.seq], tx.now)
        else:
            tx.db.execute(tables.keys.insert(), row | {"name": name})
        if not webhook:
            feed.drop_webhooks(tx.db, name)
        tx.log("key_added", "operator", detail={"name": name} | ({"owner": owner} if owner else {}))
        if has_other_owners := (owners := keys.owners(tx.db)) != tx.config.owners:
            publish(tx, tx.config.with_owners(owners), audit.OPERATOR)
    if has_other_owners:
        settle_in(context)
    return {"name": name, "key": token} | ({"webhook_secret": secret} if secret else {})


def rotate_key(context: Context, name: str, overlap: timedelta) -> dict[str, str] | None:
    """Give an active key a new token, or return None if there is no such key.

    The token until now works for the overlap, and any before it ends at once.
    """
    with context.transaction() as tx:
        if not (key := _named(keys.everyone(tx.db), name)) or key.revoked_at:
            return None
        token, until = new_token(key.name), tx.now + overlap
        keys.change(tx.db, key.seq, digest=digest_of(token), previous_digest=key.digest, previous_until=until)
        tx.log("key_rotated", audit.OPERATOR, detail={"name": key.name, "old_key_until": iso(until)})
    return {"name": key.name, "key": token, "old_key_until": iso(until)}


def revoke_key(context: Context, name: str) -> bool:
    """Revoke a key, or return False if none has that name.

    Its pending packets wait on, and none goes ahead on silence.
    """
    with context.transaction() as tx:
        if (key := _named(keys.everyone(tx.db), name)) and key.revoked_at is None:
            keys.change(tx.db, key.seq, revoked_at=tx.now, webhook_secret=None)
            homes.redraw_deadlines(tx.db, tx.now)
            tx.log("key_revoked", "operator", detail={"name": key.name})
        return key is not None


def _named(known: list[keys.Key], name: str) -> keys.Key | None:
    """Find a key by its name in any letter case, since routes match agents so."""
    return next((key for key in known if key.name.casefold() == name.casefold()), None)


def _is_a_receiver(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        return False
    return bool(
        parts.scheme in ("http", "https")
        and has_host
        and url.isascii()
        and url.isprintable()
        and " " not in url
    )
