// Passes OpenClaw's hooks on to rollback-hooks, and its answers back. docs/architecture.md describes the protocol.
// OpenClaw blocks a tool whose hook throws or takes 15 seconds, so nothing here may do either.

import { readlinkSync, realpathSync, statSync } from "node:fs";
import { createConnection } from "node:net";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

const DEADLINE = 11_000;
const TURN_END_DEADLINE = 570_000; // A [verify] command may run then.
const GRACE = 2_000;
const SILENCE = 1_500;
const PASSED_ON = ["toolName", "toolCallId", "params", "args", "prompt", "isError", "success"];
const MOST_CHATS = 1_000;
const COMMANDS = { undo: "Take back the last turn, and all that it changed", redo: "Reverse the last /undo" };
const GLOBAL = Symbol.for("rollback-hooks");

// OpenClaw loads a private copy of this file for each register(), and one call's hooks may come from two of them.
const chats = (globalThis[GLOBAL] ??= new Map());

function chatOf(ctx) {
  const key = `${ctx?.agentId ?? "main"} ${ctx?.sessionId ?? ctx?.sessionKey}`;
  const chat = chats.get(key) ?? { isGreeted: false, unsaid: new Set() };
  chats.delete(key);
  chats.set(key, chat);
  if (chats.size > MOST_CHATS) chats.delete(chats.keys().next().value);
  return chat;
}

// Finds the folder in which the tools run, in OpenClaw's own order, since no "before" hook is told.
function folderOf(api, ctx) {
  const config = api.runtime.config?.current?.() ?? api.config;
  const agentId = ctx.agentId ?? "main";
  const { entries = {}, list = [], defaults } = config?.agents ?? {};
  const agent = entries[agentId] ?? list.find((listed) => listed.id === agentId);
  const named = (spawnedIn(api, agentId, ctx.sessionKey) || agent?.cwd || defaults?.cwd)?.trim();
  if (!named) return api.runtime.agent.resolveAgentWorkspaceDir(config, agentId);
  return resolve(named.replace(/^~(?=$|\/)/, () => process.env.OPENCLAW_HOME || homedir()));
}

function spawnedIn(api, agentId, sessionKey) {
  try {
    const session = sessionKey && api.runtime.agent.session.getSessionEntry({ agentId, sessionKey });
    return session?.spawnedCwd;
  } catch {
    // A session that is not stored has no folder of its own.
  }
}

function findSocket(workspace) {
  const usual = join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".local/share");
  const home = process.env.ROLLBACK_HOOKS_HOME || join(process.env.XDG_DATA_HOME || usual, "rollback-hooks");
  for (let folder = realpathSync(workspace); folder !== "/"; folder = dirname(folder)) {
    const name = (BigInt(`0x${Buffer.from(folder).toString("hex")}`) % (2n ** 64n - 59n)).toString(16);
    try {
      const path = readlinkSync(join(home, "run", name));
      return statSync(path).uid === process.geteuid() ? path : undefined;
    } catch {
      // No service here. The workspace may lie in a larger one.
    }
  }
}

// Resolves to what the service sent: "R" and the reply, "P" to pass, "stalled", or nothing.
function askTheService(workspace, store, body) {
  const path = process.env.ROLLBACK_HOOKS_DAEMON === "0" ? undefined : findSocket(workspace);
  if (!path) return "";
  return new Promise((settle) => {
    const chunks = [];
    const socket = createConnection({ path, allowHalfOpen: true, timeout: SILENCE });
    const finish = (answer) => {
      socket.destroy();
      settle(answer);
    };
    socket.on("data", (chunk) => chunks.push(chunk));
    socket.on("end", () => finish(Buffer.concat(chunks).toString().replace(/^\.*/, "")));
    socket.on("timeout", () => finish("stalled"));
    socket.on("error", () => finish(""));
    socket.end(`do=hook\0host=openclaw${store ? `\0store=${store}` : ""}\0\0${body}`);
  });
}

async function exchange(api, hook, event, ctx, deadline) {
  const { command = ["rollback-hooks", "hook", "openclaw"], store } = api.pluginConfig ?? {};
  const workspace = folderOf(api, ctx);
  const { status, exitCode, sessionId } = (event.result?.details?.result ?? event.result)?.details ?? {};
  const result = { details: { status, exitCode, sessionId } };
  const body = JSON.stringify({
    hook,
    workspace,
    expires: (Date.now() + deadline) / 1000,
    event: {
      ...Object.fromEntries(PASSED_ON.map((key) => [key, event[key]])),
      result: event.toolName === "tool_call" ? { details: { result } } : result,
    },
    ctx: { sessionId: ctx.sessionId, sessionKey: ctx.sessionKey, runId: ctx.runId },
  });
  const answer = await askTheService(workspace, store, body);
  if (answer.startsWith("R")) return JSON.parse(answer.slice(1) || "{}");
  const done = await api.runtime.system.runCommandWithTimeout(
    answer === "stalled" ? [...command, "--stalled"] : command,
    { input: body, cwd: workspace, timeoutMs: deadline + GRACE },
  );
  if (done.code !== 0) throw new Error(done.stderr.trim() || `the hook ended with ${done.code}`);
  return JSON.parse(done.stdout || "{}");
}

// A chat channel has no dialog, so the reply to a question says which words to send.
async function answer(api, command, ctx) {
  const { program = ["rollback-hooks"] } = api.pluginConfig ?? {};
  const request = { command, agent: "openclaw", session_id: ctx.sessionId ?? ctx.sessionKey ?? "default", words: ctx.args ?? "" };
  const options = { input: JSON.stringify(request), cwd: folderOf(api, ctx), timeoutMs: TURN_END_DEADLINE };
  const done = await api.runtime.system.runCommandWithTimeout([...program, "chat"], options);
  if (done.code !== 0) throw new Error(done.stderr.trim() || `it ended with ${done.code}`);
  return JSON.parse(done.stdout).text;
}

export default {
  id: "rollback-hooks",
  name: "rollback-hooks",
  register(api) {
    async function send(hook, event, ctx, deadline = DEADLINE) {
      let timer;
      const late = new Promise((_, reject) => {
        timer = setTimeout(() => reject(new Error("there was no answer in time")), deadline + GRACE);
      });
      const reply = await Promise.race([exchange(api, hook, event ?? {}, ctx ?? {}, deadline), late])
        .catch((error) => ({ warning: `rollback-hooks: this is not protected: ${error?.message ?? error}` }))
        .finally(() => clearTimeout(timer));
      if (reply?.warning) {
        api.logger?.warn?.(reply.warning);
        // The user is on a chat channel, where only the model can reach them.
        chatOf(ctx).unsaid.add(`Tell the user: ${reply.warning}`);
      }
      return reply ?? {};
    }

    function notes(ctx, ...replies) {
      const { unsaid } = chatOf(ctx);
      const all = [...replies.map((reply) => reply.context), ...unsaid].filter(Boolean).join("\n\n");
      unsaid.clear();
      return all;
    }

    const reason = (reply) => [reply.deny, reply.context].filter(Boolean).join("\n\n");

    api.on("before_prompt_build", async (event, ctx) => {
      // OpenClaw's own session hook fires only under the Gateway, and cannot add context.
      const greeting = chatOf(ctx).isGreeted ? {} : await send("session_start", {}, ctx);
      chatOf(ctx).isGreeted = true;
      const prependContext = notes(ctx, greeting, await send("before_prompt_build", event, ctx));
      return prependContext ? { prependContext } : undefined;
    });
    api.on("before_tool_call", async (event, ctx) => {
      const reply = await send("before_tool_call", event, ctx);
      return reply.deny ? { block: true, blockReason: reason(reply) } : undefined;
    });
    // Unlike after_tool_call, this is awaited.
    api.registerAgentToolResultMiddleware(
      async (event, ctx) => {
        const text = notes(ctx, await send("tool_result_middleware", event, ctx));
        const content = event?.result?.content;
        // Codex's own tools keep their result as it is, so there the chat's next prompt has to carry the text.
        if (text && (ctx?.runtime === "codex" || !Array.isArray(content))) chatOf(ctx).unsaid.add(text);
        if (!text || !Array.isArray(content)) return undefined;
        return { result: { ...event.result, content: [...content, { type: "text", text }] } };
      },
      { runtimes: ["openclaw", "codex"] },
    );
    api.on(
      "before_agent_finalize",
      async (event, ctx) => {
        const reply = await send("before_agent_finalize", event, ctx, TURN_END_DEADLINE);
        return reply.deny ? { action: "revise", reason: reason(reply) } : undefined;
      },
      { timeoutMs: TURN_END_DEADLINE + 2 * GRACE },
    );
    for (const [name, description] of Object.entries(COMMANDS)) {
      const handler = async (ctx) => ({
        text: await answer(api, name, ctx).catch((error) => `rollback-hooks failed: ${error?.message ?? error}`),
      });
      api.registerCommand?.({ name, description, acceptsArgs: true, requireAuth: true, handler });
    }
    for (const hook of ["after_compaction", "agent_end", "session_end"]) {
      api.on(hook, async (event, ctx) => void (await send(hook, event, ctx)));
    }
  },
};
