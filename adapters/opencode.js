// Passes OpenCode's hooks on to rollback-hooks, and its answers back. `rollback-hooks install opencode` copies it.
// OpenCode blocks a tool whose hook throws, so only a denial may.

import { spawn } from "node:child_process";

const COMMAND = ["rollback-hooks", "hook", "opencode"];
const PROGRAM = ["rollback-hooks"];
const TIMEOUT = 600_000;
const READ_ONLY = new Set("read glob grep list lsp webfetch websearch codesearch todoread todowrite question skill task".split(" "));
const UNPROTECTED = "rollback-hooks could not run, so nothing is protected. Reinstall it, or delete its plugin.";

// Resolves to the reply, or to nothing if there is none that can be read.
function run([program, ...words], directory, payload) {
  return new Promise((settle) => {
    const chunks = [];
    const child = spawn(program, words, { cwd: directory, stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT });
    child.on("error", () => settle());
    child.stdin.on("error", () => {});
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.on("close", (code) => settle(code === 0 ? Buffer.concat(chunks).toString() || "{}" : undefined));
    child.stdin.end(JSON.stringify(payload));
  })
    .then((text) => JSON.parse(text))
    .catch(() => undefined);
}

export const RollbackHooks = async ({ client, directory }) => {
  const chats = new Map();
  const parents = new Map();
  const openCalls = new Map();
  const unfinished = new Set();
  let hasComplained = false;

  // A subagent has a session of its own. Its work belongs to the turn of the chat that started it.
  async function topSessionOf(id) {
    if (!parents.has(id)) {
      const found = await client.session.get({ path: { id } }).catch(() => undefined);
      parents.set(id, found?.data?.parentID);
    }
    return parents.get(id) ? topSessionOf(parents.get(id)) : id;
  }

  async function send(event, sessionID, fields = {}) {
    const session = await topSessionOf(sessionID);
    const subagent = session === sessionID ? undefined : sessionID;
    const answered = await run(COMMAND, directory, { event, directory, session, subagent, ...fields });
    const reply = answered ?? (hasComplained ? {} : { warning: UNPROTECTED });
    hasComplained = !answered;
    if (reply.warning) {
      client.tui.showToast({ body: { message: reply.warning, variant: "warning", duration: 30_000 } }).catch(() => {});
      chatOf(session).unsaid.push(reply.warning);
    }
    return reply;
  }

  function chatOf(session) {
    if (!chats.has(session)) chats.set(session, { isGreeted: false, lessons: "", news: [], unsaid: [] });
    return chats.get(session);
  }

  async function startTurn({ sessionID }, { message, parts }) {
    if ((await topSessionOf(sessionID)) !== sessionID) return;
    await Promise.allSettled(unfinished);
    const chat = chatOf(sessionID);
    if (!chat.isGreeted) chat.lessons = (await send("session_started", sessionID)).context;
    chat.isGreeted = true;
    const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n");
    chat.news = [chat.hold, (await send("turn_started", sessionID, { turn: message.id, prompt })).context];
    chat.hold = undefined;
  }

  async function beginCall({ tool, sessionID, callID }, { args }) {
    if (READ_ONLY.has(tool)) return undefined;
    await Promise.allSettled(unfinished);
    const call = { tool, call: callID, args };
    const { deny, context } = await send("before_tool", sessionID, call);
    if (!deny) openCalls.set(`${sessionID} ${callID}`, call);
    return deny && [deny, context].filter(Boolean).join("\n\n");
  }

  async function endCall(event, sessionID, callID) {
    const call = openCalls.get(`${sessionID} ${callID}`);
    openCalls.delete(`${sessionID} ${callID}`);
    return call ? send(event, sessionID, call) : {};
  }

  // A toast is easily missed, and `opencode run` shows none, so a warning also goes into the tool's output.
  async function finishCall({ sessionID, callID }, output) {
    const { context } = await endCall("after_tool", sessionID, callID);
    // The warnings of a subagent's calls wait for its task's result, since it need not pass anything on.
    const warnings = chatOf(sessionID).unsaid.splice(0).join("\n");
    const text = [context, warnings && `Tell the user this:\n${warnings}`].filter(Boolean).join("\n\n");
    if (!text || !output) return;
    if (Array.isArray(output.content)) output.content.push({ type: "text", text });
    else output.output = `${output.output ?? ""}\n\n${text}`;
  }

  // OpenCode's revert restores the files that git tracks. A plugin has no dialog, so a toast gives the command for the rest.
  async function followRevert({ id, revert }) {
    const chat = chatOf(id);
    const [before, now] = [chat.revertedFrom, revert?.messageID];
    if (before === now) return;
    chat.revertedFrom = now;
    const tell = (command, turn_id) => run([...PROGRAM, "chat"], directory, { command, agent: "opencode", session_id: id, turn_id });
    if (before) await tell("unrewound", before);
    if (!now) return;
    await tell("rewound", now);
    const message = (await tell("rewind", now))?.text;
    if (message) await client.tui.showToast({ body: { message, variant: "warning", duration: 60_000 } });
  }

  async function follow({ type, properties }) {
    const part = properties?.part;
    if (type === "message.part.updated" && part?.type === "tool" && part.state?.status === "error") {
      await endCall("tool_failed", part.sessionID, part.callID);
    } else if (type === "message.removed") {
      // The next prompt makes a revert final, and OpenCode then clears `revert`. That must not count as an unrevert.
      chatOf(properties.sessionID).revertedFrom = undefined;
    } else if (type === "session.updated" && !properties.info.parentID) {
      await followRevert(properties.info);
    } else if (type === "session.idle" && chats.get(properties.sessionID)?.isGreeted) {
      const isCutOff = [...openCalls.keys()].some((key) => key.startsWith(`${properties.sessionID} `));
      const { deny } = await send("turn_ended", properties.sessionID, { reason: isCutOff ? "interrupted" : undefined });
      chatOf(properties.sessionID).hold = deny;
    }
  }

  const safely = (hook) => (input, output) => hook(input, output).catch(() => undefined);
  return {
    "chat.message": safely(startTurn),
    "tool.execute.before": async (input, output) => {
      const denial = await safely(beginCall)(input, output);
      if (denial) throw new Error(denial);
    },
    "tool.execute.after": safely(finishCall),
    "experimental.chat.system.transform": safely(async ({ sessionID }, { system }) => {
      const chat = chats.get(sessionID);
      system.push(...[chat?.lessons, ...(chat?.news ?? [])].filter(Boolean));
    }),
    "shell.env": safely(async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = await topSessionOf(sessionID);
    }),
    // OpenCode does not wait for these. The next turn, the next call and its exit do.
    event: async ({ event }) => {
      const work = safely(follow)(event).finally(() => unfinished.delete(work));
      unfinished.add(work);
    },
    dispose: () => Promise.allSettled(unfinished),
  };
};
