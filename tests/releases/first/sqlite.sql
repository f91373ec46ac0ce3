BEGIN TRANSACTION;
CREATE TABLE alerts (
	packet_seq INTEGER NOT NULL, 
	routing_key_env TEXT NOT NULL, 
	severity TEXT NOT NULL, 
	state TEXT NOT NULL, 
	held_until DATETIME NOT NULL, 
	PRIMARY KEY (packet_seq)
);
CREATE TABLE asklater_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT asklater_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "asklater_version" VALUES('0001');
CREATE TABLE audit (
	seq INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	event TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	packet_seq INTEGER, 
	task_id TEXT, 
	rule TEXT, 
	detail JSON, 
	route TEXT, 
	topic TEXT, 
	follow_up BOOLEAN NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit" VALUES(1,'2026-03-02 08:00:00.000000','escalated','agent',1,'T-9','must_escalate',NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(2,'2026-03-02 08:00:00.000000','escalated','coder',2,'T-1','within budget',NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(3,'2026-03-02 08:00:00.000000','escalated','coder',3,'T-1','within budget',NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(4,'2026-03-02 08:00:00.000000','escalated','coder',4,'T-1','within budget',NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(5,'2026-03-02 08:00:00.000000','escalated','coder',5,'T-1','within budget',NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(6,'2026-03-02 08:00:00.000000','escalated','coder',6,'T-1','must_escalate',NULL,'grant',NULL,0);
INSERT INTO "audit" VALUES(7,'2026-03-02 09:00:00.000000','shown','asklater',6,'T-1',NULL,NULL,'grant',NULL,0);
INSERT INTO "audit" VALUES(8,'2026-03-02 09:00:00.000000','shown','asklater',1,'T-9',NULL,NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(9,'2026-03-02 09:00:00.000000','shown','asklater',2,'T-1',NULL,NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(10,'2026-03-02 09:00:00.000000','shown','asklater',3,'T-1',NULL,NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(11,'2026-03-02 09:00:00.000000','shown','asklater',4,'T-1',NULL,NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(12,'2026-03-02 09:00:00.000000','shown','asklater',5,'T-1',NULL,NULL,'default',NULL,0);
INSERT INTO "audit" VALUES(13,'2026-03-02 09:00:00.000000','resolved','U0REVIEWER',4,'T-1','chosen in slack','{"outcome": "option", "option_key": "a", "source": "human", "approved": true}','default',NULL,0);
INSERT INTO "audit" VALUES(14,'2026-03-02 09:00:00.000000','voted','U0REVIEWER',6,'T-1',NULL,'{"option_key": "a"}','grant',NULL,0);
INSERT INTO "audit" VALUES(15,'2026-03-02 09:00:00.000000','resolved','U0REVIEWER',5,'T-1','rejected in slack','{"outcome": "rejected", "option_key": null, "source": "human", "approved": false, "reason_class": "against_policy"}','default',NULL,0);
CREATE TABLE budgets (
	account TEXT NOT NULL, 
	spent INTEGER NOT NULL, 
	PRIMARY KEY (account)
);
INSERT INTO "budgets" VALUES('task:T-1',4);
CREATE TABLE cards (
	message_seq INTEGER NOT NULL, 
	packet_seq INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	PRIMARY KEY (message_seq, packet_seq)
);
INSERT INTO "cards" VALUES(1,6,0);
INSERT INTO "cards" VALUES(2,1,0);
INSERT INTO "cards" VALUES(2,3,1);
INSERT INTO "cards" VALUES(2,2,2);
INSERT INTO "cards" VALUES(2,4,3);
INSERT INTO "cards" VALUES(2,5,4);
CREATE TABLE digests (
	seq INTEGER NOT NULL, 
	route TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	opened_at DATETIME NOT NULL, 
	reported_up_to INTEGER NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "digests" VALUES(1,'grant','start','2026-03-02 08:00:00.000000',0);
INSERT INTO "digests" VALUES(2,'default','start','2026-03-02 08:00:00.000000',0);
INSERT INTO "digests" VALUES(3,'grant','2026-03-02 09:00','2026-03-02 09:00:00.000000',6);
INSERT INTO "digests" VALUES(4,'default','2026-03-02 09:00','2026-03-02 09:00:00.000000',6);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('sprint','"2026-02-23"');
INSERT INTO "facts" VALUES('config','{"slack": {"channel": "C0REVIEW01", "reviewers": ["U0REVIEWER", "U0SECOND01"]}, "escalation_policy": {"budget": {"per_task": 5}, "approval_lifetime": "P7D"}, "tools": {"edit_file": {"reversible": true}}, "routes": [{"tool": ["grant"], "approvals": 2}]}');
CREATE TABLE gates (
	name TEXT NOT NULL, 
	opens_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "gates" VALUES('C0REVIEW01','2026-03-02 09:00:00.000000');
INSERT INTO "gates" VALUES('update','2026-03-02 08:59:50.700000');
CREATE TABLE homes (
	reviewer TEXT NOT NULL, 
	used_at DATETIME NOT NULL, 
	start INTEGER NOT NULL, 
	cards JSON NOT NULL, 
	PRIMARY KEY (reviewer)
);
CREATE TABLE messages (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	token TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	route TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	digest_seq INTEGER, 
	parent_seq INTEGER, 
	content JSON NOT NULL, 
	priority INTEGER NOT NULL, 
	room INTEGER, 
	created_at DATETIME NOT NULL, 
	due_at DATETIME, 
	version INTEGER NOT NULL, 
	holder TEXT, 
	held_until DATETIME, 
	attempted_at DATETIME, 
	failures INTEGER NOT NULL, 
	error TEXT, 
	channel_id TEXT, 
	ts TEXT, 
	gone BOOLEAN NOT NULL
);
INSERT INTO "messages" VALUES(1,'a9a16ea1fd5a41bbbc0a82b8ee5e2f2e','digest','grant','C0REVIEW01',3,NULL,'{"after": 0, "opened_at": 1772442000, "catch_up": false, "waiting": 1, "cards": 1, "urgent": 0, "irreversible": 1, "report": {"counts": {}, "aborted": 0, "lines": []}, "flooding": [], "spot_checks": []}',2,NULL,'2026-03-02 09:00:00.000000',NULL,2,NULL,NULL,NULL,0,NULL,'C0REVIEW01','1772442000.000000',0);
INSERT INTO "messages" VALUES(2,'5de4c49fc6ce40a08631100e35c2e0e5','digest','default','C0REVIEW01',4,NULL,'{"after": 0, "opened_at": 1772442000, "catch_up": false, "waiting": 5, "cards": 5, "urgent": 0, "irreversible": 1, "report": {"counts": {}, "aborted": 0, "lines": []}, "flooding": [], "spot_checks": []}',2,NULL,'2026-03-02 09:00:00.000000',NULL,3,NULL,NULL,NULL,0,NULL,'C0REVIEW01','1772442000.000001',0);
CREATE TABLE notes (
	id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE notices (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	packet_seq INTEGER NOT NULL
);
CREATE TABLE packets (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	run_id TEXT, 
	raised_by TEXT NOT NULL, 
	category TEXT, 
	tool TEXT, 
	sprint TEXT NOT NULL, 
	urgent BOOLEAN NOT NULL, 
	confidence TEXT NOT NULL, 
	recommended_key TEXT NOT NULL, 
	route TEXT NOT NULL, 
	rank INTEGER NOT NULL, 
	irreversible BOOLEAN NOT NULL, 
	must_escalate BOOLEAN NOT NULL, 
	approvals INTEGER NOT NULL, 
	raised_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	starts_when_shown BOOLEAN NOT NULL, 
	revision INTEGER NOT NULL, 
	escalated BOOLEAN NOT NULL, 
	charged BOOLEAN NOT NULL, 
	budget_remaining INTEGER, 
	due_at DATETIME, 
	shown_at DATETIME, 
	votes JSON, 
	outcome TEXT, 
	option_key TEXT, 
	source TEXT, 
	rule TEXT, 
	decided_by JSON, 
	decided_at DATETIME, 
	approved BOOLEAN NOT NULL, 
	details JSON, 
	about_seq INTEGER, 
	effect_state TEXT, 
	lease_until DATETIME, 
	effect JSON, 
	resumed TEXT, 
	assignee TEXT, 
	backup_at DATETIME, 
	bulk BOOLEAN, 
	other_tab BOOLEAN, 
	overridden BOOLEAN, 
	seconds_to_decide INTEGER, 
	question_key TEXT, 
	grade TEXT, 
	body TEXT NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "packets" VALUES(1,'refund-de5eb7c0bf6359040dd7ce72f82577a0-1','86724cd7bcbd506bd122b16e49179dca','T-9',NULL,'agent','irreversible_action','refund','2026-02-23',0,'medium','run','default',1,1,1,1,'2026-03-02 08:00:00.000000','2026-03-05 08:00:00.000000',0,1,1,0,5,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"id":"refund-de5eb7c0bf6359040dd7ce72f82577a0-1","task_id":"T-9","plan_version":null,"pipeline":"shop","resume":{"ticket":9},"raised_by":"agent","run_id":null,"question":"Run refund?","context":null,"blast_radius":"The agent didn''t say. Whatever refund does with these parameters takes effect.","already_tried":[],"reversible":false,"timeout":"P3D","default_action":"take_safe_option","options":[{"key":"run","description":"Run it","consequence":"It runs once, with the parameters shown."},{"key":"skip","description":"Don''t run it","consequence":"Nothing runs, and the agent is told so."}],"recommendation":{"option_key":"run","confidence":"medium","reason":"The agent chose this call as its next step."},"safe_option_key":"skip","action":{"tool":"refund","option_key":"run","params":{"order":"A-17","cents":1250},"params_schema":{"additionalProperties":false,"properties":{"order":{"title":"Order","type":"string"},"cents":{"title":"Cents","type":"integer"}},"required":["order","cents"],"title":"refund","type":"object"}}}');
INSERT INTO "packets" VALUES(2,'waiting','c06da91b9fdb60027e24d33ce5dfc4e3','T-1',NULL,'coder',NULL,NULL,'2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,1,1,1,4,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"id": "waiting", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "pipeline": "plans", "resume": {"step": 2}}');
INSERT INTO "packets" VALUES(3,'silent','89694aae457b614953a79b17e55ce0b1','T-1',NULL,'coder',NULL,'edit_file','2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-02 11:00:00.000000',0,1,1,1,3,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"id": "silent", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "PT3H", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "silent"}, "option_key": "a"}}');
INSERT INTO "packets" VALUES(4,'approved','3571a4c32f2752a8bedce8ab1c5a29da','T-1',NULL,'coder',NULL,'edit_file','2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,2,1,1,1,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,'option','a','human','chosen in slack','["U0REVIEWER"]','2026-03-02 09:00:00.000000',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,3600,'91b305b421b039c092aff9c44aaeffc4',NULL,'{"id": "approved", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "approved"}, "option_key": "a"}}');
INSERT INTO "packets" VALUES(5,'rejected','e660c88ef8750434a0b4d21d0eced72d','T-1',NULL,'coder',NULL,'edit_file','2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,2,1,1,1,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,'rejected',NULL,'human','rejected in slack','["U0REVIEWER"]','2026-03-02 09:00:00.000000',0,'{"reason_class": "against_policy", "note": "Not this file"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,3600,'31a787c5cd41b5100df161d7c8368a94',NULL,'{"id": "rejected", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "rejected"}, "option_key": "a"}}');
INSERT INTO "packets" VALUES(6,'voted','8eccd0db6d5435e66963a967f7ac8ac8','T-1',NULL,'coder','irreversible_action','grant','2026-02-23',0,'high','a','grant',1,1,1,2,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,1,1,0,1,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000','{"U0REVIEWER": "a"}',NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"id": "voted", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "grant", "params": {"name": "voted"}, "option_key": "a"}}');
CREATE TABLE refusals (
	id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	status JSON NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE rejections (
	action_key TEXT NOT NULL, 
	packet_seq INTEGER NOT NULL, 
	PRIMARY KEY (action_key)
);
INSERT INTO "rejections" VALUES('01482d556c03b4ed3e1ef2d9241ec365',5);
CREATE TABLE seen_requests (
	signature TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (signature)
);
CREATE TABLE standing_answers (
	seq INTEGER NOT NULL, 
	route TEXT NOT NULL, 
	question_key TEXT NOT NULL, 
	option_key TEXT NOT NULL, 
	example_seq INTEGER NOT NULL, 
	accepted_by TEXT NOT NULL, 
	accepted_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	state TEXT NOT NULL, 
	ended_at DATETIME, 
	PRIMARY KEY (seq)
);
CREATE TABLE task_ends (
	task_id TEXT NOT NULL, 
	status TEXT NOT NULL, 
	sprint TEXT NOT NULL, 
	names_sprint BOOLEAN NOT NULL, 
	completed_at DATETIME, 
	cancelled_at DATETIME, 
	PRIMARY KEY (task_id)
);
CREATE INDEX audit_to_report ON audit (route, seq) WHERE topic IS NOT NULL;
CREATE INDEX ix_audit_packet_seq ON audit (packet_seq);
CREATE INDEX ix_cards_packet_seq ON cards (packet_seq);
CREATE INDEX digests_by_route ON digests (route, seq);
CREATE UNIQUE INDEX one_digest_a_slot ON digests (route, slot);
CREATE INDEX ix_messages_digest_seq ON messages (digest_seq);
CREATE INDEX ix_messages_parent_seq ON messages (parent_seq);
CREATE INDEX messages_to_send ON messages (priority, seq) WHERE due_at IS NOT NULL;
CREATE INDEX answers_by_category ON packets (category, decided_at) WHERE overridden IS NOT NULL;
CREATE INDEX answers_by_time ON packets (decided_at) WHERE overridden IS NOT NULL;
CREATE INDEX answers_by_tool ON packets (tool, decided_at) WHERE overridden IS NOT NULL;
CREATE INDEX leases_by_end ON packets (lease_until) WHERE lease_until IS NOT NULL;
CREATE UNIQUE INDEX packets_by_id ON packets (id);
CREATE INDEX packets_by_sprint ON packets (sprint, seq);
CREATE INDEX packets_by_task ON packets (task_id, outcome);
CREATE INDEX pending_by_assignee ON packets (assignee) WHERE outcome IS NULL AND assignee IS NOT NULL;
CREATE INDEX pending_by_deadline ON packets (expires_at) WHERE outcome IS NULL;
CREATE INDEX pending_in_order ON packets (route, rank, expires_at, seq) WHERE outcome IS NULL;
CREATE INDEX resolved_by_time ON packets (decided_at) WHERE decided_at IS NOT NULL;
CREATE INDEX ix_seen_requests_at ON seen_requests (at);
CREATE INDEX ix_standing_answers_question_key ON standing_answers (question_key);
CREATE INDEX ix_task_ends_sprint ON task_ends (sprint);
CREATE TRIGGER audit_refuses_update BEFORE update ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_refuses_delete BEFORE delete ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE VIEW decision_packets AS
        SELECT id, task_id, run_id, sprint, raised_by, category, tool, route, urgent, must_escalate,
               irreversible, confidence, raised_at, shown_at, decided_at, seconds_to_decide, outcome,
               recommended_key AS recommended_option,
               CASE WHEN overridden IS NULL THEN NULL
                    WHEN option_key IS NULL THEN '(' || outcome || ')'
                    WHEN overridden AND option_key = recommended_key THEN option_key || ' (edited)'
                    ELSE option_key END AS human_choice,
               bulk IS TRUE AS bulk, other_tab IS TRUE AS other_tab, grade, effect_state
        FROM packets
        WHERE escalated AND outcome <> 'withdrawn' AND about_seq IS NULL;
CREATE VIEW tasks AS
        SELECT task_id, sprint, completed_at,
               CASE WHEN completed_at IS NULL THEN status ELSE 'completed' END AS status
        FROM task_ends;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('notices',2);
INSERT INTO "sqlite_sequence" VALUES('messages',2);
COMMIT;
