// Slack's date tokens, in the browser's time zone. "Today" follows the sandbox's clock.
import { seen } from "./link.js";

const DAYS = {
  date: { year: "numeric", month: "long", day: "numeric" },
  date_short: { year: "numeric", month: "short", day: "numeric" },
  date_long: { weekday: "long", year: "numeric", month: "long", day: "numeric" },
};
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

const midnight = (seconds) => new Date(seconds * 1000).setHours(0, 0, 0, 0);

export function formatDate(seconds, format, fallback = "") {
  const date = new Date(seconds * 1000);
  if (Number.isNaN(date.getTime())) return fallback;
  const near = ["yesterday", "today", "tomorrow"][Math.round((midnight(seconds) - midnight(seen.now)) / 864e5) + 1];
  return format.replace(/\{(\w+?)(_pretty)?\}/g, (token, name, pretty, at) => {
    if (pretty && near) return at ? near : near[0].toUpperCase() + near.slice(1);
    if (Object.hasOwn(DAYS, name)) return date.toLocaleDateString("en-US", DAYS[name]);
    if (name === "date_num") return date.toLocaleDateString("sv");
    if (name === "time") return date.toLocaleTimeString("en-US", { timeStyle: "short" });
    if (name === "time_secs") return date.toLocaleTimeString("en-US");
    if (name !== "ago") return token;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds - seen.now) >= size) ?? UNITS.at(-1);
    return new Intl.RelativeTimeFormat("en-US").format(Math.trunc((seconds - seen.now) / size), unit);
  });
}
