# The Slack app. At api.slack.com/apps, choose "Create New App", then "From a manifest", and paste this.
# Socket Mode also needs an app-level token with connections:write, which a manifest can't create.
_metadata:
  major_version: 1
display_information:
  name: asklater
  description: Your agents' questions in a scheduled digest, each decided with one click.
  background_color: "#1f2a44"
features:
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true # Direct digests, backups and hand-overs come as direct messages.
    messages_tab_read_only_enabled: false # So that /escalations works there. The app reads no replies.
  bot_user:
    display_name: asklater
    always_online: false
  slash_commands:
    - command: /escalations
      description: See and decide what the agents are waiting on
      usage_hint: "[show ID | digest | away DATE | back | pause | unpause | stats | suggestions | rules | help]"
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write # Post digests, update decided cards, and explain a refused click privately.
      - commands # Receive /escalations.
      - channels:history # After a lost reply, check whether a digest was posted before posting it again.
      - groups:history # The same check, in a private channel.
      - im:history # The same check, in the app's own direct messages.
      - usergroups:read # Tell whether someone who clicks is in a reviewer group.
      - channels:read # Tell which reviewers are outside a channel, where a mention wouldn't reach them.
      - groups:read # The same check, in a private channel.
      - users:read # On Enterprise Grid, tell a colleague in another workspace from another company.
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened # Needs no scope.
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
