// Answers /undo and /redo in Claude Code without a model request, and follows its rewinds.
// `rollback-hooks install claude-code` copies it. The checkpoints come from the hooks, and do not depend on it.
// Claude Code reserves the name /undo from mods, so both are command files, which this answers in their place.

const PROGRAM = ["rollback-hooks"];
const TIMEOUT = 600_000;
const CANCEL = "No, change nothing";
const SUBAGENT_TOOLS = ["Agent", "Task"];
const LONGEST_RECORD = 40_000;
const LONGEST_PART = 2_000;

// What each /undo has dropped from the conversation, by the id of its restore.
const dropped = new Map();
// The sessions that a chat has left when /undo took back their only turn, by the id of the one that goes on.
const earlierSessions = new Map();
let isOwnLoad = false;

async function send($, request) {
  const id = await $.session.id();
  const body = { agent: "claude-code", session_id: id, earlier_session_ids: earlierSessions.get(id), ...request };
  const done = await $.process.run([...PROGRAM, "chat"], { cwd: await $.session.root(), stdin: JSON.stringify(body), timeoutMs: TIMEOUT });
  if (done.exitCode !== 0) throw new Error(done.stderr.trim());
  return JSON.parse(done.stdout);
}

// Resolves to the reply that follows the last question.
async function converse($, request, words = "") {
  const canAsk = (await $.session.surfaces()).length > 0;
  for (let shown; ; ) {
    const reply = await send($, { ...request, words, can_ask: canAsk });
    if (!reply.question) return reply;
    const { text, choices } = reply.question;
    const question = reply.text === shown ? text : `${reply.text}\n\n${text}`;
    shown = reply.text;
    // A person who rewinds may just have chosen to keep the code, so a bare Enter must not take it.
    const options = request.command === "rewind" && !words ? [CANCEL, ...Object.keys(choices)] : [...Object.keys(choices), CANCEL];
    const answer = await $.ui.ask(question, { header: "Undo", options }).catch(() => CANCEL);
    // Free text may as well be a refusal, or a prompt that was typed too early.
    if (!Object.hasOwn(choices, answer)) return { text: "Nothing was taken back." };
    words = `${choices[answer]} ${words}`;
  }
}

const isPrompt = (row) => row.role === "user" && !row.toolResults?.length && !/^(<|\[Request interrupted)/.test(row.text);
const callsIn = (rows) => rows.flatMap((row) => row.toolUses ?? []);
const asNote = (text) => ({ role: "user", text, toolUses: [] });

async function rowsOf($) {
  const rows = await $.session.messages({ id: await $.session.id() });
  return "deny" in rows ? [] : rows;
}

// Claude Code refuses to swap the conversation while a command runs.
function loadLater($, conversation, then, otherwise) {
  $.clock.after(0, async () => {
    isOwnLoad = true;
    const loaded = await $.session.load(conversation).catch(() => ({}));
    isOwnLoad = false;
    await (loaded.id ? then() : otherwise());
  });
}

function print($, text) {
  for (const line of text.split("\n")) $.ui.log(line);
}

async function undo($, words) {
  const reply = await converse($, { command: "undo" }, words);
  const rows = reply.op_id && (await $.session.surfaces()).includes("terminal") ? await rowsOf($) : [];
  const start = rows.findLastIndex(isPrompt);
  const turn = start < 0 ? [] : rows.slice(start);
  // A subagent's calls are not in the conversation, so a turn that has no others is known by its prompt.
  const isThatTurn = callsIn(turn).some(
    (call) => reply.call_ids.includes(call.tool_use_id) || (SUBAGENT_TOOLS.includes(call.tool) && turn[0].text === reply.prompt),
  );
  // If the chat has gone on since that turn, it stays whole, and the hooks tell the model of the rollback.
  if (!isThatTurn) return reply.text;
  // A session cannot be rewound to nothing, so a chat that loses its only turn goes on as a new session.
  const id = await $.session.id();
  const note = asNote(start ? reply.note : `${reply.note}\n\n${reply.request_for_the_cause}`.trim());
  const finish = async () => {
    dropped.set(reply.op_id, { turn, session: start ? undefined : id });
    if (!start) earlierSessions.set(await $.session.id(), [id, ...(earlierSessions.get(id) ?? [])]);
    print($, reply.text);
    await $.prompt.fill({ text: turn[0].text });
  };
  const conversation = { id: start ? id : undefined, messages: [...rows.slice(0, start), note] };
  loadLater($, conversation, finish, () => print($, `${reply.text}\nThe turn could not be removed from the conversation.`));
  return undefined;
}

function recordOf(turn) {
  const cut = (text) => (text.length > LONGEST_PART ? `${text.slice(0, LONGEST_PART)} [...]` : text);
  const lines = turn.flatMap((row) => [
    ...(row.text ? [`${row.role === "user" ? "User" : "You"}: ${row.text}`] : []),
    ...(row.toolUses ?? []).map((call) => `Your call: ${call.tool} ${cut(JSON.stringify(call.input))}\nIts result: ${cut(call.text ?? "")}`),
  ]);
  const whole = lines.join("\n");
  return whole.length > LONGEST_RECORD ? `${whole.slice(0, LONGEST_RECORD / 2)}\n[...]\n${whole.slice(-LONGEST_RECORD / 2)}` : whole;
}

async function redo($, words) {
  const reply = await converse($, { command: "redo" }, words);
  const { turn, session } = dropped.get(reply.op_id) ?? {};
  if (!turn) return { text: reply.text, isTextDisplayOnly: true };
  dropped.delete(reply.op_id);
  // Claude Code takes no old rows back into a conversation, so there the turn returns as a record of it.
  const record = `The user typed /redo, which reversed their /undo. This turn stands again, with all its changes:\n${recordOf(turn)}`;
  if (!session || (await rowsOf($)).some(isPrompt)) return { text: reply.text, isTextDisplayOnly: true, context: [record] };
  const tell = () => print($, reply.text);
  loadLater($, { id: session }, tell, async () => {
    await $.session.append({ message: { type: "user", content: [{ type: "text", text: record }] } });
    tell();
  });
  return {};
}

// A person's own command of the same name is left alone.
async function isOurs($, name) {
  return (await $.command.list()).some((command) => command.name === name && command.description.includes("rollback-hooks"));
}

const failure = (error) => ({ text: `rollback-hooks failed: ${error?.message ?? error}`, isTextDisplayOnly: true });

export function register(on) {
  on("command.run", { command: "undo" }, async ($, e, next) => {
    if (!(await isOurs($, "undo"))) return next(e);
    return undo($, e.args).then((text) => (text ? { text, isTextDisplayOnly: true } : {}), failure);
  });
  on("command.run", { command: "redo" }, async ($, e, next) => {
    if (!(await isOurs($, "redo"))) return next(e);
    return redo($, e.args).catch(failure);
  });
  // Claude Code restores its own files only after this event, so our restore has to come before `next`.
  on("session.load", async ($, e, next) => {
    if (isOwnLoad || !e.messages || e.id !== (await $.session.id())) return next(e);
    const rows = (await rowsOf($)).slice(e.messages.length);
    const rewind = { prompts: rows.filter(isPrompt).map((row) => row.text), call_ids: callsIn(rows).map((call) => call.tool_use_id) };
    const offered = await converse($, { command: "rewind", ...rewind }).catch(failure);
    const loaded = await next(e);
    if (loaded.id) await send($, { command: "rewound", ...rewind }).catch(() => {});
    if (offered.text) print($, offered.text);
    return loaded;
  });
}
