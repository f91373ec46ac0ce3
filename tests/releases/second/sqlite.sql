BEGIN TRANSACTION;
CREATE TABLE alerts (
	packet_seq INTEGER NOT NULL, 
	routing_key_env TEXT NOT NULL, 
	severity TEXT NOT NULL, 
	state TEXT NOT NULL, route TEXT, joins INTEGER, 
	PRIMARY KEY (packet_seq)
);
CREATE TABLE asklater_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT asklater_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "asklater_version" VALUES('0007');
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
	follow_up BOOLEAN NOT NULL, hash TEXT, 
	PRIMARY KEY (seq)
);
INSERT INTO "audit" VALUES(1,'2026-03-02 08:00:00.000000','escalated','agent',1,'T-9','must_escalate',NULL,'default',NULL,0,'53a88636ebea5a5f64c037e45dc3b4f595b8c0a2ff513ddd387ad7d9691f83d4');
INSERT INTO "audit" VALUES(2,'2026-03-02 08:00:00.000000','escalated','claude-code',2,'s-1','must_escalate',NULL,'default',NULL,0,'bd4f2cd0a08a045d1063fa9f1701b00fb9ba758db1e32bc0e2c304762e7e9dcb');
INSERT INTO "audit" VALUES(3,'2026-03-02 08:00:00.000000','escalated','claude-code',3,'s-1','must_escalate',NULL,'default',NULL,0,'40bfb204fc909e8a98d9925a1f4bad6a8e9ca0ba9f78577413d8d0edeadbb458');
INSERT INTO "audit" VALUES(4,'2026-03-02 08:00:00.000000','escalated','coder',4,'T-1','within budget',NULL,'default',NULL,0,'914a47044bdbdc48961772be599bdc310ab9e39c091b287cc8b7a2668ee7f80f');
INSERT INTO "audit" VALUES(5,'2026-03-02 08:00:00.000000','escalated','coder',5,'T-1','within budget',NULL,'default',NULL,0,'ceb0b6929977f9c471555f60687c4355f927e216a28e3ab9834b8ba0bf9c5e24');
INSERT INTO "audit" VALUES(6,'2026-03-02 08:00:00.000000','escalated','coder',6,'T-1','within budget',NULL,'default',NULL,0,'5bfdec0e011d9292042ae6757e5218e94e10d7d888c4c4e09377a102df594177');
INSERT INTO "audit" VALUES(7,'2026-03-02 08:00:00.000000','escalated','coder',7,'T-1','within budget',NULL,'default',NULL,0,'6f88c15c60c776c2adfa38eb0bee218f8909defadfd74ed24d0e9589bd175a99');
INSERT INTO "audit" VALUES(8,'2026-03-02 08:00:00.000000','escalated','coder',8,'T-1','must_escalate',NULL,'grant',NULL,0,'0759081a3f876dff95bd4cad274493f0a308d0ac127dbf5fc86703ec91dec4bc');
INSERT INTO "audit" VALUES(9,'2026-03-02 09:00:00.000000','shown','asklater',8,'T-1',NULL,NULL,'grant',NULL,0,'8f29095a5169cfc9cef1b1cd00acd8100eeb6ea68d9f99d0e9bae4356aab3b08');
INSERT INTO "audit" VALUES(10,'2026-03-02 09:00:00.000000','shown','asklater',1,'T-9',NULL,NULL,'default',NULL,0,'aafc00c6ff86540ab161f30afd570d12adb4f7d8a4338bb08e56236c3a0f15e4');
INSERT INTO "audit" VALUES(11,'2026-03-02 09:00:00.000000','shown','asklater',2,'s-1',NULL,NULL,'default',NULL,0,'55749cc2db6c3102535c77735267d4ef6da6ab5e269b1933e1893393e24c0f81');
INSERT INTO "audit" VALUES(12,'2026-03-02 09:00:00.000000','shown','asklater',3,'s-1',NULL,NULL,'default',NULL,0,'a8af03ee95052a8e6e70e27bd0dc413f5be1d57300131eabeece3dfb244b5537');
INSERT INTO "audit" VALUES(13,'2026-03-02 09:00:00.000000','shown','asklater',5,'T-1',NULL,NULL,'default',NULL,0,'23cc2cfd228291db38ea60cf6d0bd7e0fa8241cd9545a98931d6e007a4bce88e');
INSERT INTO "audit" VALUES(14,'2026-03-02 09:00:00.000000','shown','asklater',4,'T-1',NULL,NULL,'default',NULL,0,'eb5fa37275814992670d2b1766a72e30a4e7882a7a4fff54543871b7316e7fe3');
INSERT INTO "audit" VALUES(15,'2026-03-02 09:00:00.000000','shown','asklater',6,'T-1',NULL,NULL,'default',NULL,0,'60c4e3a211e12a1abef5114f3aa147e80214b8154bbf0057f8d6bf28e8091b1e');
INSERT INTO "audit" VALUES(16,'2026-03-02 09:00:00.000000','shown','asklater',7,'T-1',NULL,NULL,'default',NULL,0,'b3d89a6a5ffc1c43c517c2156d9f4992159457416a93bfb5620720b649beba22');
INSERT INTO "audit" VALUES(17,'2026-03-02 09:00:05.200000','resolved','U0REVIEWER',6,'T-1','chosen in slack','{"outcome": "option", "option_key": "a", "source": "human", "approved": true, "config_version": 1}','default',NULL,0,'62360d871f3343db21f252f6376eb9e22333bf70b8bbf1506f8d5d1b6474b7ca');
INSERT INTO "audit" VALUES(18,'2026-03-02 09:00:10.400000','voted','U0REVIEWER',8,'T-1',NULL,'{"option_key": "a"}','grant',NULL,0,'fd94fc55b52ca77ea691dc1d4899cb51f6f46376be83f4e0f696d858fc064c75');
INSERT INTO "audit" VALUES(19,'2026-03-02 09:00:11.700000','resolved','U0REVIEWER',7,'T-1','rejected in slack','{"outcome": "rejected", "option_key": null, "source": "human", "approved": false, "config_version": 1, "reason_class": "against_policy"}','default',NULL,0,'85844894adfbae293d2750b81fc3bb5db50bd32c6a56a98d6af074c463d9f0ce');
CREATE TABLE budgets (
	account TEXT NOT NULL, 
	spent INTEGER NOT NULL, 
	PRIMARY KEY (account)
);
INSERT INTO "budgets" VALUES('task:T-1',4);
CREATE TABLE cards (
	message_seq INTEGER NOT NULL, 
	packet_seq INTEGER NOT NULL, 
	position INTEGER NOT NULL, plain BOOLEAN, 
	PRIMARY KEY (message_seq, packet_seq)
);
INSERT INTO "cards" VALUES(1,8,0,NULL);
INSERT INTO "cards" VALUES(2,1,0,NULL);
INSERT INTO "cards" VALUES(2,2,1,NULL);
INSERT INTO "cards" VALUES(2,3,2,NULL);
INSERT INTO "cards" VALUES(2,5,3,NULL);
INSERT INTO "cards" VALUES(3,4,0,NULL);
INSERT INTO "cards" VALUES(3,6,1,NULL);
INSERT INTO "cards" VALUES(3,7,2,NULL);
CREATE TABLE configs (
	version INTEGER NOT NULL, 
	document JSON NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "configs" VALUES(1,'{"slack": {"channel": "C0REVIEW01", "reviewers": ["U0REVIEWER", "U0SECOND01"]}, "escalation_policy": {"budget": {"per_task": 5}, "approval_lifetime": "P7D"}, "tools": {"edit_file": {"reversible": true}}, "routes": [{"tool": ["grant"], "approvals": 2}]}');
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
INSERT INTO "digests" VALUES(3,'grant','2026-03-02 09:00','2026-03-02 09:00:00.000000',8);
INSERT INTO "digests" VALUES(4,'default','2026-03-02 09:00','2026-03-02 09:00:00.000000',8);
CREATE TABLE doubts (
	packet_id TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	PRIMARY KEY (packet_id)
);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('audit_head','"85844894adfbae293d2750b81fc3bb5db50bd32c6a56a98d6af074c463d9f0ce"');
INSERT INTO "facts" VALUES('sprint','"2026-02-23"');
CREATE TABLE feed (
	seq INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	packet_id TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	pipeline TEXT NOT NULL, 
	branch TEXT NOT NULL, 
	due_at DATETIME, 
	holder TEXT, 
	failures INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	waits BOOLEAN NOT NULL, 
	notify_at DATETIME, 
	attempts INTEGER NOT NULL, 
	PRIMARY KEY (seq)
);
CREATE TABLE gates (
	name TEXT NOT NULL, 
	opens_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "gates" VALUES('C0REVIEW01','2026-03-02 09:00:01.050000');
INSERT INTO "gates" VALUES('update','2026-03-02 09:00:04.500000');
CREATE TABLE homes (
	reviewer TEXT NOT NULL, 
	used_at DATETIME NOT NULL, 
	start INTEGER NOT NULL, 
	cards JSON NOT NULL, 
	PRIMARY KEY (reviewer)
);
CREATE TABLE keys (
	seq INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	made_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	webhook_url TEXT, 
	webhook_secret TEXT, 
	webhook_error TEXT, 
	PRIMARY KEY (seq)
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
	attempted_at DATETIME, 
	error TEXT, 
	channel_id TEXT, 
	ts TEXT, 
	gone BOOLEAN NOT NULL
);
INSERT INTO "messages" VALUES(1,'82c8f7bde7fb4d23bdf5005fbb167081','digest','grant','C0REVIEW01',3,NULL,'{"after": 0, "opened_at": 1772442000, "catch_up": false, "waiting": 1, "cards": 1, "last_packet": 8, "report": {"counts": {}, "aborted": 0, "lines": []}, "flooding": [], "spot_checks": [], "log_head": "0759081a3f876dff"}',2,NULL,'2026-03-02 09:00:00.000000',NULL,NULL,'C0REVIEW01','1772442000.000000',0);
INSERT INTO "messages" VALUES(2,'a860c81be72240f9a198726a44e554b8','digest','default','C0REVIEW01',4,NULL,'{"after": 0, "opened_at": 1772442000, "catch_up": false, "waiting": 7, "cards": 7, "last_packet": 8, "report": {"counts": {}, "aborted": 0, "lines": []}, "flooding": [], "spot_checks": [], "log_head": "0759081a3f876dff"}',2,NULL,'2026-03-02 09:00:00.000000',NULL,NULL,'C0REVIEW01','1772442000.000001',0);
INSERT INTO "messages" VALUES(3,'971dd4b511c040bda63822704f17f19f','page','default','C0REVIEW01',4,2,'{}',3,NULL,'2026-03-02 09:00:00.000000',NULL,NULL,'C0REVIEW01','1772442000.000002',0);
CREATE TABLE notes (
	id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE outbox (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	destination TEXT NOT NULL, 
	subject INTEGER NOT NULL, 
	due_at DATETIME NOT NULL, 
	version INTEGER NOT NULL, 
	holder TEXT, 
	held_until DATETIME, 
	failures INTEGER NOT NULL, 
	error TEXT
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
	body TEXT NOT NULL, held_until DATETIME, "key" TEXT, agent TEXT, config_version INTEGER, resumed_revision INTEGER, unfinished TEXT, pipeline TEXT, 
	PRIMARY KEY (seq)
);
INSERT INTO "packets" VALUES(1,'refund-de5eb7c0bf6359040dd7ce72f82577a0-1','d00435becc06ebf73b81c1406cc04873','T-9',NULL,'agent','irreversible_action','refund','2026-02-23',0,'medium','run','default',1,1,1,1,'2026-03-02 08:00:00.000000','2026-03-05 08:00:00.000000',0,1,1,0,5,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"options":[{"key":"run","description":"Run it","consequence":"It runs once, with the parameters shown."},{"key":"skip","description":"Don''t run it","consequence":"Nothing runs, and the agent is told so."}],"recommendation":{"option_key":"run","confidence":"medium","reason":"The agent chose this call as its next step."},"safe_option_key":"skip","raised_by":"agent","blast_radius":"The agent didn''t say. Whatever refund does with these parameters takes effect.","already_tried":[],"reversible":false,"timeout":"P3D","default_action":"take_safe_option","question":"Run refund?","task_id":"T-9","pipeline":"shop","resume":{"ticket":9},"id":"refund-de5eb7c0bf6359040dd7ce72f82577a0-1","action":{"tool":"refund","option_key":"run","params":{"order":"A-17","cents":1250},"params_schema":{"additionalProperties":false,"properties":{"order":{"title":"Order","type":"string"},"cents":{"title":"Cents","type":"integer"}},"required":["order","cents"],"title":"refund","type":"object"}}}',NULL,NULL,'agent',NULL,NULL,NULL,NULL);
INSERT INTO "packets" VALUES(2,'Bash-e67c448fc14a7813a742dd30e9fc113a-1','a236f102682c0875f9d89724352c9b05','s-1',NULL,'claude-code','irreversible_action','Bash','2026-02-23',0,'medium','run','default',1,1,1,1,'2026-03-02 08:00:00.000000','2026-03-05 08:00:00.000000',0,1,1,0,5,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"options":[{"key":"run","description":"Run it","consequence":"It runs once, with the parameters shown."},{"key":"skip","description":"Don''t run it","consequence":"Nothing runs, and the agent is told so."}],"recommendation":{"option_key":"run","confidence":"medium","reason":"The agent chose this call as its next step."},"safe_option_key":"skip","raised_by":"claude-code","blast_radius":"It can change whatever the agent can, on the agent''s machine and beyond.","already_tried":[],"reversible":false,"timeout":"P3D","default_action":"take_safe_option","question":"Run Bash in /srv/shop?","context":"A coding agent''s call, in the folder /srv/shop","task_id":"s-1","resume":{"branch":"s-1","cwd":"/srv/shop"},"id":"Bash-e67c448fc14a7813a742dd30e9fc113a-1","action":{"tool":"Bash","option_key":"run","params":{"command":"make deploy","timeout":60000}}}',NULL,NULL,'claude-code',NULL,NULL,NULL,NULL);
INSERT INTO "packets" VALUES(3,'Write-6171f643f08f8a800e16f9ac5ef22884-1','d66355038fd2859f1bd62bb0e980243c','s-1',NULL,'claude-code','irreversible_action','Write','2026-02-23',0,'medium','run','default',1,1,1,1,'2026-03-02 08:00:00.000000','2026-03-05 08:00:00.000000',0,1,1,0,5,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"options":[{"key":"run","description":"Run it","consequence":"It runs once, with the parameters shown."},{"key":"skip","description":"Don''t run it","consequence":"Nothing runs, and the agent is told so."}],"recommendation":{"option_key":"run","confidence":"medium","reason":"The agent chose this call as its next step."},"safe_option_key":"skip","raised_by":"claude-code","blast_radius":"It can change whatever the agent can, on the agent''s machine and beyond.","already_tried":[],"reversible":false,"timeout":"P3D","default_action":"take_safe_option","question":"Run Write in /srv/shop?","context":"A coding agent''s call, in the folder /srv/shop","task_id":"s-1","evidence":[{"kind":"diff","title":"The change","text":"@@ -0,0 +1 @@\n+Hello\n"}],"resume":{"branch":"s-1","cwd":"/srv/shop"},"id":"Write-6171f643f08f8a800e16f9ac5ef22884-1","action":{"tool":"Write","option_key":"run","params":{"file_path":"/srv/shop/notes.txt","content":"Hello"}}}',NULL,NULL,'claude-code',NULL,NULL,NULL,NULL);
INSERT INTO "packets" VALUES(4,'waiting','c06da91b9fdb60027e24d33ce5dfc4e3','T-1',NULL,'coder',NULL,NULL,'2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,1,1,1,4,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"id": "waiting", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "pipeline": "plans", "resume": {"step": 2}}',NULL,NULL,'coder',NULL,NULL,NULL,NULL);
INSERT INTO "packets" VALUES(5,'silent','89694aae457b614953a79b17e55ce0b1','T-1',NULL,'coder',NULL,'edit_file','2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-02 11:00:00.000000',0,1,1,1,3,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"id": "silent", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "PT3H", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "silent"}, "option_key": "a"}}',NULL,NULL,'coder',NULL,NULL,NULL,NULL);
INSERT INTO "packets" VALUES(6,'approved','3571a4c32f2752a8bedce8ab1c5a29da','T-1',NULL,'coder',NULL,'edit_file','2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,2,1,1,1,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,'option','a','human','chosen in slack','["U0REVIEWER"]','2026-03-02 09:00:05.200000',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,3605,'91b305b421b039c092aff9c44aaeffc4',NULL,'{"id": "approved", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "approved"}, "option_key": "a"}}',NULL,NULL,'coder',1,NULL,NULL,NULL);
INSERT INTO "packets" VALUES(7,'rejected','e660c88ef8750434a0b4d21d0eced72d','T-1',NULL,'coder',NULL,'edit_file','2026-02-23',0,'high','a','default',3,0,0,1,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,2,1,1,1,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000',NULL,'rejected',NULL,'human','rejected in slack','["U0REVIEWER"]','2026-03-02 09:00:11.700000',0,'{"reason_class": "against_policy", "note": "Not this file"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,3612,'31a787c5cd41b5100df161d7c8368a94',NULL,'{"id": "rejected", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "edit_file", "params": {"name": "rejected"}, "option_key": "a"}}',NULL,NULL,'coder',1,NULL,NULL,NULL);
INSERT INTO "packets" VALUES(8,'voted','8eccd0db6d5435e66963a967f7ac8ac8','T-1',NULL,'coder','irreversible_action','grant','2026-02-23',0,'high','a','grant',1,1,1,2,'2026-03-02 08:00:00.000000','2026-03-04 08:00:00.000000',0,1,1,0,1,'2026-03-02 09:00:00.000000','2026-03-02 09:00:00.000000','{"U0REVIEWER": "a"}',NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"id": "voted", "task_id": "T-1", "raised_by": "coder", "question": "Should the export read from the replica or the primary?", "context": "The nightly export holds a connection for twenty minutes.", "options": [{"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"}, {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"}], "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"}, "safe_option_key": "b", "already_tried": ["Measured the replica''s lag for a week"], "blast_radius": "The nightly export only", "reversible": true, "timeout": "P2D", "default_action": "proceed_with_recommendation", "action": {"tool": "grant", "params": {"name": "voted"}, "option_key": "a"}}',NULL,NULL,'coder',NULL,NULL,NULL,NULL);
CREATE TABLE refusals (
	id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	status JSON NOT NULL, "key" TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE rejections (
	action_key TEXT NOT NULL, 
	packet_seq INTEGER NOT NULL, 
	PRIMARY KEY (action_key)
);
INSERT INTO "rejections" VALUES('01482d556c03b4ed3e1ef2d9241ec365',7);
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
CREATE TABLE uptimes (
	token TEXT NOT NULL, 
	since DATETIME NOT NULL, 
	until DATETIME NOT NULL, 
	PRIMARY KEY (token)
);
CREATE TABLE workers (
	"key" TEXT NOT NULL, 
	pipeline TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY ("key", pipeline)
);
CREATE INDEX audit_to_report ON audit (route, seq) WHERE topic IS NOT NULL;
CREATE INDEX ix_audit_packet_seq ON audit (packet_seq);
CREATE INDEX ix_cards_packet_seq ON cards (packet_seq);
CREATE INDEX digests_by_route ON digests (route, seq);
CREATE UNIQUE INDEX one_digest_a_slot ON digests (route, slot);
CREATE INDEX ix_messages_digest_seq ON messages (digest_seq);
CREATE INDEX ix_messages_parent_seq ON messages (parent_seq);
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
CREATE INDEX answers_by_category ON packets (category, decided_at) WHERE overridden IS NOT NULL AND length(category) <= 600;
CREATE UNIQUE INDEX outbox_by_subject ON outbox (destination, subject);
CREATE INDEX outbox_in_order ON outbox (destination, seq);
CREATE INDEX held_by_end ON packets (held_until, seq) WHERE held_until IS NOT NULL;
CREATE UNIQUE INDEX keys_by_name ON keys (name);
CREATE INDEX feed_by_key ON feed ("key", seq);
CREATE INDEX feed_by_packet ON feed (packet_id);
CREATE INDEX answers_by_key ON packets ("key", decided_at) WHERE overridden IS NOT NULL AND key IS NOT NULL;
CREATE INDEX unhandled_by_time ON feed ("key", pipeline, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX unhandled_by_branch ON feed (branch, seq) WHERE due_at IS NOT NULL;
CREATE INDEX webhooks_by_time ON feed ("key", notify_at) WHERE notify_at IS NOT NULL;
CREATE INDEX pending_by_agent ON packets (agent, route, rank, expires_at, seq) WHERE outcome IS NULL;
CREATE INDEX urgent_by_agent ON packets (agent, raised_at) WHERE rank = 0;
CREATE INDEX unfinished_by_time ON packets (unfinished, decided_at) WHERE unfinished IS NOT NULL;
CREATE INDEX messages_by_time ON messages (route, created_at);
CREATE INDEX ix_alerts_joins ON alerts (joins);
CREATE TRIGGER audit_refuses_update BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('outbox',11);
INSERT INTO "sqlite_sequence" VALUES('messages',3);
COMMIT;
