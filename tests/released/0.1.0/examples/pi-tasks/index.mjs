// A pi extension with a task backlog of its own, kept in the workspace.
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";

const FILE = ".pi/tasks.json";
const STARTUP_MS = 2000; // Stands for an extension that must find its backend before it has tools.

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

function answer({ needs, run }, args) {
  const { tasks } = JSON.parse(readFileSync(FILE, "utf8"));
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
  pi.registerCommand("tasks", {
    description: "Show the tasks",
    handler: (_, ctx) => ctx.ui.notify(answer(TOOLS.TaskList, {})),
  });
}

export default (pi) => void setTimeout(register, STARTUP_MS, pi);
