// A pi extension with a task backlog of its own, kept in the workspace. `/work` wakes a worker for it.
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";

const FILE = ".pi/tasks.json";
const STARTUP_MS = 500; // Stands for an extension that must find its backend before it has tools.
const WAKES = 3;
const CONTRACT = [
  "You are a backlog worker.",
  "Call TaskList first, with no text before it.",
  "Read a pending task with TaskGet, then claim it with TaskClaim.",
  "Change files only once the claim is granted, and not after the task is completed.",
  "Check the finished work in a later step, with a shell command that would fail if it were wrong.",
  "Once you have seen that result, complete the task with TaskUpdate and your claimId.",
  "Do all of this now. A status report or a promise is not work.",
].join("\n");

const line = (task) => `Task #${task.id} [${task.status}] ${task.subject}`;

// Each answers in plain text, and a refusal is no error to pi.
const TOOLS = {
  TaskList: {
    description: "List the tasks.",
    needs: [],
    run: (tasks) => tasks.map(line).join("\n") || "There are no tasks.",
  },
  TaskGet: {
    description: "Read one task in full.",
    needs: ["id"],
    run: (_, task) => `${line(task)}\nDescription: ${task.description}`,
  },
  TaskClaim: {
    description: "Claim a pending task. Keep the claimId.",
    needs: ["id"],
    run(_, task) {
      if (task.status !== "pending") return `Task #${task.id} not claimable: it is ${task.status}`;
      Object.assign(task, { status: "in_progress", claimId: randomUUID() });
      return `Task #${task.id} claimed\nclaimId: ${task.claimId}`;
    },
  },
  TaskUpdate: {
    description: "Set a task's status to pending or completed, and release its claim.",
    needs: ["id", "status", "claimId"],
    run(_, task, { status, claimId }) {
      if (!["pending", "completed"].includes(status)) return `Task #${task.id} update rejected: no such status`;
      if (task.claimId && task.claimId !== claimId) return `Task #${task.id} update rejected: wrong claimId`;
      Object.assign(task, { status, claimId: undefined });
      return `Task #${task.id} updated to ${status}`;
    },
  },
};

const load = () => JSON.parse(readFileSync(FILE, "utf8")).tasks;

function answer({ needs, run }, args) {
  const tasks = load();
  const task = tasks.find(({ id }) => id === args.id);
  if (needs.includes("id") && !task) return `Task #${args.id} not found`;
  const text = run(tasks, task, args);
  writeFileSync(FILE, JSON.stringify({ tasks }));
  return text;
}

function register(pi) {
  for (const [name, tool] of Object.entries(TOOLS)) {
    const properties = Object.fromEntries(tool.needs.map((key) => [key, { type: "string" }]));
    pi.registerTool({
      name,
      label: name,
      description: tool.description,
      parameters: { type: "object", properties, required: tool.needs },
      execute: async (_, args) => ({ content: [{ type: "text", text: answer(tool, args) }], details: {} }),
    });
  }

  let wakesLeft = 0;
  function wakeIfNeeded() {
    if (!wakesLeft || load().every(({ status }) => status === "completed")) return;
    wakesLeft -= 1;
    const wake = { customType: "wake", content: CONTRACT, display: false };
    pi.sendMessage(wake, { deliverAs: "followUp", triggerTurn: true });
  }
  pi.on("agent_end", wakeIfNeeded);
  pi.registerCommand("work", {
    description: "Wake a worker until the tasks are done",
    handler() {
      wakesLeft = WAKES;
      wakeIfNeeded();
    },
  });
}

export default (pi) => void setTimeout(register, STARTUP_MS, pi);
