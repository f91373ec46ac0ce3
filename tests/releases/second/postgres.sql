CREATE FUNCTION public.audit_refuses_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$;
CREATE TABLE public.alerts (
    packet_seq bigint NOT NULL,
    routing_key_env text NOT NULL,
    severity text NOT NULL,
    state text NOT NULL,
    route text,
    joins bigint
);
CREATE TABLE public.asklater_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.audit (
    seq bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    event text NOT NULL,
    actor text NOT NULL,
    packet_seq bigint,
    task_id text,
    rule text,
    detail json,
    route text,
    topic text,
    follow_up boolean NOT NULL,
    hash text
);
CREATE SEQUENCE public.audit_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_seq_seq OWNED BY public.audit.seq;
CREATE TABLE public.budgets (
    account text NOT NULL,
    spent integer NOT NULL
);
CREATE TABLE public.cards (
    message_seq bigint NOT NULL,
    packet_seq bigint NOT NULL,
    "position" integer NOT NULL,
    plain boolean
);
CREATE TABLE public.configs (
    version integer NOT NULL,
    document json NOT NULL
);
CREATE TABLE public.packets (
    seq bigint NOT NULL,
    id text NOT NULL,
    fingerprint text NOT NULL,
    task_id text NOT NULL,
    run_id text,
    raised_by text NOT NULL,
    category text,
    tool text,
    sprint text NOT NULL,
    urgent boolean NOT NULL,
    confidence text NOT NULL,
    recommended_key text NOT NULL,
    route text NOT NULL,
    rank integer NOT NULL,
    irreversible boolean NOT NULL,
    must_escalate boolean NOT NULL,
    approvals integer NOT NULL,
    raised_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    starts_when_shown boolean NOT NULL,
    revision integer NOT NULL,
    escalated boolean NOT NULL,
    charged boolean NOT NULL,
    budget_remaining integer,
    due_at timestamp with time zone,
    shown_at timestamp with time zone,
    votes json,
    outcome text,
    option_key text,
    source text,
    rule text,
    decided_by json,
    decided_at timestamp with time zone,
    approved boolean NOT NULL,
    details json,
    about_seq bigint,
    effect_state text,
    lease_until timestamp with time zone,
    effect json,
    resumed text,
    assignee text,
    backup_at timestamp with time zone,
    bulk boolean,
    other_tab boolean,
    overridden boolean,
    seconds_to_decide integer,
    question_key text,
    grade text,
    body text NOT NULL,
    held_until timestamp with time zone,
    key text,
    agent text,
    config_version integer,
    resumed_revision integer,
    unfinished text,
    pipeline text
);
CREATE VIEW public.decision_packets AS
 SELECT packets.id,
    packets.task_id,
    packets.run_id,
    packets.sprint,
    packets.raised_by,
    packets.category,
    packets.tool,
    packets.route,
    packets.urgent,
    packets.must_escalate,
    packets.irreversible,
    packets.confidence,
    packets.raised_at,
    packets.shown_at,
    packets.decided_at,
    packets.seconds_to_decide,
    packets.outcome,
    packets.recommended_key AS recommended_option,
        CASE
            WHEN (packets.overridden IS NULL) THEN NULL::text
            WHEN (packets.option_key IS NULL) THEN (('('::text || packets.outcome) || ')'::text)
            WHEN (packets.overridden AND (packets.option_key = packets.recommended_key)) THEN (packets.option_key || ' (edited)'::text)
            ELSE packets.option_key
        END AS human_choice,
    (packets.bulk IS TRUE) AS bulk,
    (packets.other_tab IS TRUE) AS other_tab,
    packets.grade,
    packets.effect_state
   FROM public.packets
  WHERE (packets.escalated AND (packets.outcome <> 'withdrawn'::text) AND (packets.about_seq IS NULL));
CREATE TABLE public.digests (
    seq bigint NOT NULL,
    route text NOT NULL,
    slot text NOT NULL,
    opened_at timestamp with time zone NOT NULL,
    reported_up_to bigint NOT NULL
);
CREATE SEQUENCE public.digests_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.digests_seq_seq OWNED BY public.digests.seq;
CREATE TABLE public.doubts (
    packet_id text NOT NULL,
    reason text NOT NULL
);
CREATE TABLE public.facts (
    name text NOT NULL,
    value json NOT NULL
);
CREATE TABLE public.feed (
    seq bigint NOT NULL,
    key text NOT NULL,
    packet_id text NOT NULL,
    revision integer NOT NULL,
    pipeline text NOT NULL,
    branch text NOT NULL,
    due_at timestamp with time zone,
    holder text,
    failures integer NOT NULL,
    crashes integer NOT NULL,
    waits boolean NOT NULL,
    notify_at timestamp with time zone,
    attempts integer NOT NULL
);
CREATE TABLE public.gates (
    name text NOT NULL,
    opens_at timestamp with time zone NOT NULL
);
CREATE TABLE public.homes (
    reviewer text NOT NULL,
    used_at timestamp with time zone NOT NULL,
    start integer NOT NULL,
    cards json NOT NULL
);
CREATE TABLE public.keys (
    seq bigint NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    made_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone,
    webhook_url text,
    webhook_secret text,
    webhook_error text
);
CREATE SEQUENCE public.keys_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.keys_seq_seq OWNED BY public.keys.seq;
CREATE TABLE public.messages (
    seq bigint NOT NULL,
    token text NOT NULL,
    kind text NOT NULL,
    route text NOT NULL,
    channel text NOT NULL,
    digest_seq bigint,
    parent_seq bigint,
    content json NOT NULL,
    priority integer NOT NULL,
    room integer,
    created_at timestamp with time zone NOT NULL,
    attempted_at timestamp with time zone,
    error text,
    channel_id text,
    ts text,
    gone boolean NOT NULL
);
CREATE SEQUENCE public.messages_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.messages_seq_seq OWNED BY public.messages.seq;
CREATE TABLE public.notes (
    id text NOT NULL,
    fingerprint text NOT NULL
);
CREATE TABLE public.outbox (
    seq bigint NOT NULL,
    destination text NOT NULL,
    subject bigint NOT NULL,
    due_at timestamp with time zone NOT NULL,
    version integer NOT NULL,
    holder text,
    held_until timestamp with time zone,
    failures integer NOT NULL,
    error text
);
CREATE SEQUENCE public.outbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_seq_seq OWNED BY public.outbox.seq;
CREATE TABLE public.refusals (
    id text NOT NULL,
    fingerprint text NOT NULL,
    at timestamp with time zone NOT NULL,
    status json NOT NULL,
    key text
);
CREATE TABLE public.rejections (
    action_key text NOT NULL,
    packet_seq bigint NOT NULL
);
CREATE TABLE public.seen_requests (
    signature text NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE public.standing_answers (
    seq bigint NOT NULL,
    route text NOT NULL,
    question_key text NOT NULL,
    option_key text NOT NULL,
    example_seq bigint NOT NULL,
    accepted_by text NOT NULL,
    accepted_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    state text NOT NULL,
    ended_at timestamp with time zone
);
CREATE SEQUENCE public.standing_answers_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.standing_answers_seq_seq OWNED BY public.standing_answers.seq;
CREATE TABLE public.task_ends (
    task_id text NOT NULL,
    status text NOT NULL,
    sprint text NOT NULL,
    names_sprint boolean NOT NULL,
    completed_at timestamp with time zone,
    cancelled_at timestamp with time zone
);
CREATE VIEW public.tasks AS
 SELECT task_ends.task_id,
    task_ends.sprint,
    task_ends.completed_at,
        CASE
            WHEN (task_ends.completed_at IS NULL) THEN task_ends.status
            ELSE 'completed'::text
        END AS status
   FROM public.task_ends;
CREATE TABLE public.uptimes (
    token text NOT NULL,
    since timestamp with time zone NOT NULL,
    until timestamp with time zone NOT NULL
);
CREATE TABLE public.workers (
    key text NOT NULL,
    pipeline text NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY public.audit ALTER COLUMN seq SET DEFAULT nextval('public.audit_seq_seq'::regclass);
ALTER TABLE ONLY public.digests ALTER COLUMN seq SET DEFAULT nextval('public.digests_seq_seq'::regclass);
ALTER TABLE ONLY public.keys ALTER COLUMN seq SET DEFAULT nextval('public.keys_seq_seq'::regclass);
ALTER TABLE ONLY public.messages ALTER COLUMN seq SET DEFAULT nextval('public.messages_seq_seq'::regclass);
ALTER TABLE ONLY public.outbox ALTER COLUMN seq SET DEFAULT nextval('public.outbox_seq_seq'::regclass);
ALTER TABLE ONLY public.standing_answers ALTER COLUMN seq SET DEFAULT nextval('public.standing_answers_seq_seq'::regclass);
INSERT INTO public.asklater_version VALUES ('0007');
INSERT INTO public.audit VALUES (1, '2026-03-02 08:00:00+00', 'escalated', 'agent', 1, 'T-9', 'must_escalate', NULL, 'default', NULL, false, '53a88636ebea5a5f64c037e45dc3b4f595b8c0a2ff513ddd387ad7d9691f83d4');
INSERT INTO public.audit VALUES (2, '2026-03-02 08:00:00+00', 'escalated', 'claude-code', 2, 's-1', 'must_escalate', NULL, 'default', NULL, false, 'bd4f2cd0a08a045d1063fa9f1701b00fb9ba758db1e32bc0e2c304762e7e9dcb');
INSERT INTO public.audit VALUES (3, '2026-03-02 08:00:00+00', 'escalated', 'claude-code', 3, 's-1', 'must_escalate', NULL, 'default', NULL, false, '40bfb204fc909e8a98d9925a1f4bad6a8e9ca0ba9f78577413d8d0edeadbb458');
INSERT INTO public.audit VALUES (4, '2026-03-02 08:00:00+00', 'escalated', 'coder', 4, 'T-1', 'within budget', NULL, 'default', NULL, false, '914a47044bdbdc48961772be599bdc310ab9e39c091b287cc8b7a2668ee7f80f');
INSERT INTO public.audit VALUES (5, '2026-03-02 08:00:00+00', 'escalated', 'coder', 5, 'T-1', 'within budget', NULL, 'default', NULL, false, 'ceb0b6929977f9c471555f60687c4355f927e216a28e3ab9834b8ba0bf9c5e24');
INSERT INTO public.audit VALUES (6, '2026-03-02 08:00:00+00', 'escalated', 'coder', 6, 'T-1', 'within budget', NULL, 'default', NULL, false, '5bfdec0e011d9292042ae6757e5218e94e10d7d888c4c4e09377a102df594177');
INSERT INTO public.audit VALUES (7, '2026-03-02 08:00:00+00', 'escalated', 'coder', 7, 'T-1', 'within budget', NULL, 'default', NULL, false, '6f88c15c60c776c2adfa38eb0bee218f8909defadfd74ed24d0e9589bd175a99');
INSERT INTO public.audit VALUES (8, '2026-03-02 08:00:00+00', 'escalated', 'coder', 8, 'T-1', 'must_escalate', NULL, 'grant', NULL, false, '0759081a3f876dff95bd4cad274493f0a308d0ac127dbf5fc86703ec91dec4bc');
INSERT INTO public.audit VALUES (9, '2026-03-02 09:00:00+00', 'shown', 'asklater', 8, 'T-1', NULL, NULL, 'grant', NULL, false, '8f29095a5169cfc9cef1b1cd00acd8100eeb6ea68d9f99d0e9bae4356aab3b08');
INSERT INTO public.audit VALUES (10, '2026-03-02 09:00:00+00', 'shown', 'asklater', 1, 'T-9', NULL, NULL, 'default', NULL, false, 'aafc00c6ff86540ab161f30afd570d12adb4f7d8a4338bb08e56236c3a0f15e4');
INSERT INTO public.audit VALUES (11, '2026-03-02 09:00:00+00', 'shown', 'asklater', 2, 's-1', NULL, NULL, 'default', NULL, false, '55749cc2db6c3102535c77735267d4ef6da6ab5e269b1933e1893393e24c0f81');
INSERT INTO public.audit VALUES (12, '2026-03-02 09:00:00+00', 'shown', 'asklater', 3, 's-1', NULL, NULL, 'default', NULL, false, 'a8af03ee95052a8e6e70e27bd0dc413f5be1d57300131eabeece3dfb244b5537');
INSERT INTO public.audit VALUES (13, '2026-03-02 09:00:00+00', 'shown', 'asklater', 5, 'T-1', NULL, NULL, 'default', NULL, false, '23cc2cfd228291db38ea60cf6d0bd7e0fa8241cd9545a98931d6e007a4bce88e');
INSERT INTO public.audit VALUES (14, '2026-03-02 09:00:00+00', 'shown', 'asklater', 4, 'T-1', NULL, NULL, 'default', NULL, false, 'eb5fa37275814992670d2b1766a72e30a4e7882a7a4fff54543871b7316e7fe3');
INSERT INTO public.audit VALUES (15, '2026-03-02 09:00:00+00', 'shown', 'asklater', 6, 'T-1', NULL, NULL, 'default', NULL, false, '60c4e3a211e12a1abef5114f3aa147e80214b8154bbf0057f8d6bf28e8091b1e');
INSERT INTO public.audit VALUES (16, '2026-03-02 09:00:00+00', 'shown', 'asklater', 7, 'T-1', NULL, NULL, 'default', NULL, false, 'b3d89a6a5ffc1c43c517c2156d9f4992159457416a93bfb5620720b649beba22');
INSERT INTO public.audit VALUES (17, '2026-03-02 09:00:05.2+00', 'resolved', 'U0REVIEWER', 6, 'T-1', 'chosen in slack', '{"outcome": "option", "option_key": "a", "source": "human", "approved": true, "config_version": 1}', 'default', NULL, false, '62360d871f3343db21f252f6376eb9e22333bf70b8bbf1506f8d5d1b6474b7ca');
INSERT INTO public.audit VALUES (18, '2026-03-02 09:00:10.4+00', 'voted', 'U0REVIEWER', 8, 'T-1', NULL, '{"option_key": "a"}', 'grant', NULL, false, 'fd94fc55b52ca77ea691dc1d4899cb51f6f46376be83f4e0f696d858fc064c75');
INSERT INTO public.audit VALUES (19, '2026-03-02 09:00:11.7+00', 'resolved', 'U0REVIEWER', 7, 'T-1', 'rejected in slack', '{"outcome": "rejected", "option_key": null, "source": "human", "approved": false, "config_version": 1, "reason_class": "against_policy"}', 'default', NULL, false, '85844894adfbae293d2750b81fc3bb5db50bd32c6a56a98d6af074c463d9f0ce');
INSERT INTO public.budgets VALUES ('task:T-1', 4);
INSERT INTO public.cards VALUES (1, 8, 0, NULL);
INSERT INTO public.cards VALUES (2, 1, 0, NULL);
INSERT INTO public.cards VALUES (2, 2, 1, NULL);
INSERT INTO public.cards VALUES (2, 3, 2, NULL);
INSERT INTO public.cards VALUES (2, 5, 3, NULL);
INSERT INTO public.cards VALUES (3, 4, 0, NULL);
INSERT INTO public.cards VALUES (3, 6, 1, NULL);
INSERT INTO public.cards VALUES (3, 7, 2, NULL);
INSERT INTO public.configs VALUES (1, '{"slack": {"channel": "C0REVIEW01", "reviewers": ["U0REVIEWER", "U0SECOND01"]}, "escalation_policy": {"budget": {"per_task": 5}, "approval_lifetime": "P7D"}, "tools": {"edit_file": {"reversible": true}}, "routes": [{"tool": ["grant"], "approvals": 2}]}');
INSERT INTO public.digests VALUES (1, 'grant', 'start', '2026-03-02 08:00:00+00', 0);
INSERT INTO public.digests VALUES (2, 'default', 'start', '2026-03-02 08:00:00+00', 0);
INSERT INTO public.digests VALUES (3, 'grant', '2026-03-02 09:00', '2026-03-02 09:00:00+00', 8);
INSERT INTO public.digests VALUES (4, 'default', '2026-03-02 09:00', '2026-03-02 09:00:00+00', 8);
INSERT INTO public.facts VALUES ('sprint', '"2026-02-23"');
INSERT INTO public.facts VALUES ('audit_head', '"85844894adfbae293d2750b81fc3bb5db50bd32c6a56a98d6af074c463d9f0ce"');
INSERT INTO public.gates VALUES ('C0REVIEW01', '2026-03-02 09:00:01.05+00');
INSERT INTO public.gates VALUES ('update', '2026-03-02 09:00:04.5+00');
INSERT INTO public.messages VALUES (1, '2a8eb384a3b4459f80eb85724b1fb3f1', 'digest', 'grant', 'C0REVIEW01', 3, NULL, '{"after": 0, "opened_at": 1772442000, "catch_up": false, "waiting": 1, "cards": 1, "last_packet": 8, "report": {"counts": {}, "aborted": 0, "lines": []}, "flooding": [], "spot_checks": [], "log_head": "0759081a3f876dff"}', 2, NULL, '2026-03-02 09:00:00+00', NULL, NULL, 'C0REVIEW01', '1772442000.000000', false);
INSERT INTO public.messages VALUES (3, '8e0382297c5a4438b67e80f0dcb0576f', 'page', 'default', 'C0REVIEW01', 4, 2, '{}', 3, NULL, '2026-03-02 09:00:00+00', NULL, NULL, 'C0REVIEW01', '1772442000.000002', false);
INSERT INTO public.messages VALUES (2, '34a0ee1b36084abf8241747ea95362bd', 'digest', 'default', 'C0REVIEW01', 4, NULL, '{"after": 0, "opened_at": 1772442000, "catch_up": false, "waiting": 7, "cards": 7, "last_packet": 8, "report": {"counts": {}, "aborted": 0, "lines": []}, "flooding": [], "spot_checks": [], "log_head": "0759081a3f876dff"}', 2, NULL, '2026-03-02 09:00:00+00', NULL, NULL, 'C0REVIEW01', '1772442000.000001', false);
INSERT INTO public.packets VALUES (4, 'waiting', 'c06da91b9fdb60027e24d33ce5dfc4e3', 'T-1', NULL, 'coder', NULL, NULL, '2026-02-23', false, 'high', 'a', 'default', 3, false, false, 1, '2026-03-02 08:00:00+00', '2026-03-04 08:00:00+00', false, 1, true, true, 4, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"id": "waiting", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "pipeline": "plans", "resume": {"step": 2}}', NULL, NULL, 'coder', NULL, NULL, NULL, NULL);
INSERT INTO public.packets VALUES (6, 'approved', '3571a4c32f2752a8bedce8ab1c5a29da', 'T-1', NULL, 'coder', NULL, 'edit_file', '2026-02-23', false, 'high', 'a', 'default', 3, false, false, 1, '2026-03-02 08:00:00+00', '2026-03-04 08:00:00+00', false, 2, true, true, 1, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', NULL, 'option', 'a', 'human', 'chosen in slack', '["U0REVIEWER"]', '2026-03-02 09:00:05.2+00', true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, 3605, '91b305b421b039c092aff9c44aaeffc4', NULL, '{"id": "approved", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "approved"}, "option_key": "a"}}', NULL, NULL, 'coder', 1, NULL, NULL, NULL);
INSERT INTO public.packets VALUES (7, 'rejected', 'e660c88ef8750434a0b4d21d0eced72d', 'T-1', NULL, 'coder', NULL, 'edit_file', '2026-02-23', false, 'high', 'a', 'default', 3, false, false, 1, '2026-03-02 08:00:00+00', '2026-03-04 08:00:00+00', false, 2, true, true, 1, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', NULL, 'rejected', NULL, 'human', 'rejected in slack', '["U0REVIEWER"]', '2026-03-02 09:00:11.7+00', false, '{"reason_class": "against_policy", "note": "Not this file"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, 3612, '31a787c5cd41b5100df161d7c8368a94', NULL, '{"id": "rejected", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "rejected"}, "option_key": "a"}}', NULL, NULL, 'coder', 1, NULL, NULL, NULL);
INSERT INTO public.packets VALUES (1, 'refund-de5eb7c0bf6359040dd7ce72f82577a0-1', 'd00435becc06ebf73b81c1406cc04873', 'T-9', NULL, 'agent', 'irreversible_action', 'refund', '2026-02-23', false, 'medium', 'run', 'default', 1, true, true, 1, '2026-03-02 08:00:00+00', '2026-03-05 08:00:00+00', false, 1, true, false, 5, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"options":[{"key":"run","description":"Run it","consequence":"It runs once, with the parameters shown."},{"key":"skip","description":"Don''t run it","consequence":"Nothing runs, and the agent is told so."}],"recommendation":{"option_key":"run","confidence":"medium","reason":"The agent chose this call as its next step."},"safe_option_key":"skip","raised_by":"agent","blast_radius":"The agent didn''t say. Whatever refund does with these parameters takes effect.","already_tried":[],"reversible":false,"timeout":"P3D","default_action":"take_safe_option","question":"Run refund?","task_id":"T-9","pipeline":"shop","resume":{"ticket":9},"id":"refund-de5eb7c0bf6359040dd7ce72f82577a0-1","action":{"tool":"refund","option_key":"run","params":{"order":"A-17","cents":1250},"params_schema":{"additionalProperties":false,"properties":{"order":{"title":"Order","type":"string"},"cents":{"title":"Cents","type":"integer"}},"required":["order","cents"],"title":"refund","type":"object"}}}', NULL, NULL, 'agent', NULL, NULL, NULL, NULL);
INSERT INTO public.packets VALUES (2, 'Bash-e67c448fc14a7813a742dd30e9fc113a-1', 'a236f102682c0875f9d89724352c9b05', 's-1', NULL, 'claude-code', 'irreversible_action', 'Bash', '2026-02-23', false, 'medium', 'run', 'default', 1, true, true, 1, '2026-03-02 08:00:00+00', '2026-03-05 08:00:00+00', false, 1, true, false, 5, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"options":[{"key":"run","description":"Run it","consequence":"It runs once, with the parameters shown."},{"key":"skip","description":"Don''t run it","consequence":"Nothing runs, and the agent is told so."}],"recommendation":{"option_key":"run","confidence":"medium","reason":"The agent chose this call as its next step."},"safe_option_key":"skip","raised_by":"claude-code","blast_radius":"It can change whatever the agent can, on the agent''s machine and beyond.","already_tried":[],"reversible":false,"timeout":"P3D","default_action":"take_safe_option","question":"Run Bash in /srv/shop?","context":"A coding agent''s call, in the folder /srv/shop","task_id":"s-1","resume":{"branch":"s-1","cwd":"/srv/shop"},"id":"Bash-e67c448fc14a7813a742dd30e9fc113a-1","action":{"tool":"Bash","option_key":"run","params":{"command":"make deploy","timeout":60000}}}', NULL, NULL, 'claude-code', NULL, NULL, NULL, NULL);
INSERT INTO public.packets VALUES (3, 'Write-6171f643f08f8a800e16f9ac5ef22884-1', 'd66355038fd2859f1bd62bb0e980243c', 's-1', NULL, 'claude-code', 'irreversible_action', 'Write', '2026-02-23', false, 'medium', 'run', 'default', 1, true, true, 1, '2026-03-02 08:00:00+00', '2026-03-05 08:00:00+00', false, 1, true, false, 5, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"options":[{"key":"run","description":"Run it","consequence":"It runs once, with the parameters shown."},{"key":"skip","description":"Don''t run it","consequence":"Nothing runs, and the agent is told so."}],"recommendation":{"option_key":"run","confidence":"medium","reason":"The agent chose this call as its next step."},"safe_option_key":"skip","raised_by":"claude-code","blast_radius":"It can change whatever the agent can, on the agent''s machine and beyond.","already_tried":[],"reversible":false,"timeout":"P3D","default_action":"take_safe_option","question":"Run Write in /srv/shop?","context":"A coding agent''s call, in the folder /srv/shop","task_id":"s-1","evidence":[{"kind":"diff","title":"The change","text":"@@ -0,0 +1 @@\n+Hello\n"}],"resume":{"branch":"s-1","cwd":"/srv/shop"},"id":"Write-6171f643f08f8a800e16f9ac5ef22884-1","action":{"tool":"Write","option_key":"run","params":{"file_path":"/srv/shop/notes.txt","content":"Hello"}}}', NULL, NULL, 'claude-code', NULL, NULL, NULL, NULL);
INSERT INTO public.packets VALUES (5, 'silent', '89694aae457b614953a79b17e55ce0b1', 'T-1', NULL, 'coder', NULL, 'edit_file', '2026-02-23', false, 'high', 'a', 'default', 3, false, false, 1, '2026-03-02 08:00:00+00', '2026-03-02 11:00:00+00', false, 1, true, true, 3, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"id": "silent", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "PT3H", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "silent"}, "option_key": "a"}}', NULL, NULL, 'coder', NULL, NULL, NULL, NULL);
INSERT INTO public.packets VALUES (8, 'voted', '8eccd0db6d5435e66963a967f7ac8ac8', 'T-1', NULL, 'coder', 'irreversible_action', 'grant', '2026-02-23', false, 'high', 'a', 'grant', 1, true, true, 2, '2026-03-02 08:00:00+00', '2026-03-04 08:00:00+00', false, 1, true, false, 1, '2026-03-02 09:00:00+00', '2026-03-02 09:00:00+00', '{"U0REVIEWER": "a"}', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"id": "voted", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "grant", "params": {"name": "voted"}, "option_key": "a"}}', NULL, NULL, 'coder', NULL, NULL, NULL, NULL);
INSERT INTO public.rejections VALUES ('01482d556c03b4ed3e1ef2d9241ec365', 7);
SELECT pg_catalog.setval('public.audit_seq_seq', 19, true);
SELECT pg_catalog.setval('public.digests_seq_seq', 4, true);
SELECT pg_catalog.setval('public.keys_seq_seq', 1, false);
SELECT pg_catalog.setval('public.messages_seq_seq', 3, true);
SELECT pg_catalog.setval('public.outbox_seq_seq', 11, true);
SELECT pg_catalog.setval('public.standing_answers_seq_seq', 1, false);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (packet_seq);
ALTER TABLE ONLY public.asklater_version
    ADD CONSTRAINT asklater_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.budgets
    ADD CONSTRAINT budgets_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.cards
    ADD CONSTRAINT cards_pkey PRIMARY KEY (message_seq, packet_seq);
ALTER TABLE ONLY public.configs
    ADD CONSTRAINT configs_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.doubts
    ADD CONSTRAINT doubts_pkey PRIMARY KEY (packet_id);
ALTER TABLE ONLY public.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.feed
    ADD CONSTRAINT feed_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.gates
    ADD CONSTRAINT gates_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.homes
    ADD CONSTRAINT homes_pkey PRIMARY KEY (reviewer);
ALTER TABLE ONLY public.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.packets
    ADD CONSTRAINT packets_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.refusals
    ADD CONSTRAINT refusals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rejections
    ADD CONSTRAINT rejections_pkey PRIMARY KEY (action_key);
ALTER TABLE ONLY public.seen_requests
    ADD CONSTRAINT seen_requests_pkey PRIMARY KEY (signature);
ALTER TABLE ONLY public.standing_answers
    ADD CONSTRAINT standing_answers_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.task_ends
    ADD CONSTRAINT task_ends_pkey PRIMARY KEY (task_id);
ALTER TABLE ONLY public.uptimes
    ADD CONSTRAINT uptimes_pkey PRIMARY KEY (token);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (key, pipeline);
CREATE INDEX answers_by_category ON public.packets USING btree (category, decided_at) WHERE ((overridden IS NOT NULL) AND (length(category) <= 600));
CREATE INDEX answers_by_key ON public.packets USING btree (key, decided_at) WHERE ((overridden IS NOT NULL) AND (key IS NOT NULL));
CREATE INDEX answers_by_time ON public.packets USING btree (decided_at) WHERE (overridden IS NOT NULL);
CREATE INDEX answers_by_tool ON public.packets USING btree (tool, decided_at) WHERE (overridden IS NOT NULL);
CREATE INDEX audit_to_report ON public.audit USING btree (route, seq) WHERE (topic IS NOT NULL);
CREATE INDEX digests_by_route ON public.digests USING btree (route, seq);
CREATE INDEX feed_by_key ON public.feed USING btree (key, seq);
CREATE INDEX feed_by_packet ON public.feed USING btree (packet_id);
CREATE INDEX held_by_end ON public.packets USING btree (held_until, seq) WHERE (held_until IS NOT NULL);
CREATE INDEX ix_alerts_joins ON public.alerts USING btree (joins);
CREATE INDEX ix_audit_packet_seq ON public.audit USING btree (packet_seq);
CREATE INDEX ix_cards_packet_seq ON public.cards USING btree (packet_seq);
CREATE INDEX ix_messages_digest_seq ON public.messages USING btree (digest_seq);
CREATE INDEX ix_messages_parent_seq ON public.messages USING btree (parent_seq);
CREATE INDEX ix_seen_requests_at ON public.seen_requests USING btree (at);
CREATE INDEX ix_standing_answers_question_key ON public.standing_answers USING btree (question_key);
CREATE INDEX ix_task_ends_sprint ON public.task_ends USING btree (sprint);
CREATE UNIQUE INDEX keys_by_name ON public.keys USING btree (name);
CREATE INDEX leases_by_end ON public.packets USING btree (lease_until) WHERE (lease_until IS NOT NULL);
CREATE INDEX messages_by_time ON public.messages USING btree (route, created_at);
CREATE UNIQUE INDEX one_digest_a_slot ON public.digests USING btree (route, slot);
CREATE UNIQUE INDEX outbox_by_subject ON public.outbox USING btree (destination, subject);
CREATE INDEX outbox_in_order ON public.outbox USING btree (destination, seq);
CREATE UNIQUE INDEX packets_by_id ON public.packets USING btree (id);
CREATE INDEX packets_by_sprint ON public.packets USING btree (sprint, seq);
CREATE INDEX packets_by_task ON public.packets USING btree (task_id, outcome);
CREATE INDEX pending_by_agent ON public.packets USING btree (agent, route, rank, expires_at, seq) WHERE (outcome IS NULL);
CREATE INDEX pending_by_assignee ON public.packets USING btree (assignee) WHERE ((outcome IS NULL) AND (assignee IS NOT NULL));
CREATE INDEX pending_by_deadline ON public.packets USING btree (expires_at) WHERE (outcome IS NULL);
CREATE INDEX pending_in_order ON public.packets USING btree (route, rank, expires_at, seq) WHERE (outcome IS NULL);
CREATE INDEX resolved_by_time ON public.packets USING btree (decided_at) WHERE (decided_at IS NOT NULL);
CREATE INDEX unfinished_by_time ON public.packets USING btree (unfinished, decided_at) WHERE (unfinished IS NOT NULL);
CREATE INDEX unhandled_by_branch ON public.feed USING btree (branch, seq) WHERE (due_at IS NOT NULL);
CREATE INDEX unhandled_by_time ON public.feed USING btree (key, pipeline, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX urgent_by_agent ON public.packets USING btree (agent, raised_at) WHERE (rank = 0);
CREATE INDEX webhooks_by_time ON public.feed USING btree (key, notify_at) WHERE (notify_at IS NOT NULL);
CREATE TRIGGER audit_refuses_change BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.audit_refuses_change();
