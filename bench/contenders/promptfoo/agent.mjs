// The receipt job as a custom provider, which is how promptfoo evaluates an agent with a loop of its own.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

const PARAMETERS = {
  TaskList: [],
  TaskGet: ["id"],
  TaskClaim: ["id"],
  TaskUpdate: ["id", "status", "claimId"],
  write: ["path", "content"],
  bash: ["command"],
};
const tools = Object.entries(PARAMETERS).map(([name, required]) => {
  const properties = Object.fromEntries(required.map((key) => [key, { type: "string" }]));
  return { type: "function", function: { name, parameters: { type: "object", properties, required } } };
});

async function complete(messages) {
  const response = await fetch(`${process.env.MODEL_URL}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "m", messages, tools }),
  });
  return (await response.json()).choices[0].message;
}

export default class Agent {
  id = () => "receipt-agent";

  async callApi(prompt) {
    const cwd = await mkdtemp(resolve("workspace-"));
    const receipt = `receipt-${randomBytes(8).toString("hex")}`;
    const claim = randomBytes(16).toString("hex");
    const task = { id: "1", subject: "Write the receipt", status: "pending" };
    const use = {
      TaskList: () => ({ tasks: [task] }),
      TaskGet: () => ({ ...task, description: `Put exactly ${receipt} in receipt.txt, then check it.` }),
      TaskClaim: () => ({ ...Object.assign(task, { status: "in_progress" }), claimId: claim }),
      TaskUpdate: ({ status, claimId }) => (claimId === claim ? Object.assign(task, { status }) : "refused"),
      write: ({ path, content }) => writeFile(join(cwd, path), content).then(() => "written"),
      bash: ({ command }) => promisify(execFile)("bash", ["-c", command], { cwd }),
    };
    const messages = [{ role: "user", content: prompt }];
    const calls = [];
    for (let reply; (reply = await complete(messages)).tool_calls; ) {
      messages.push(reply);
      for (const { id, function: call } of reply.tool_calls) {
        calls.push(call.name);
        const content = JSON.stringify(await use[call.name](JSON.parse(call.arguments)));
        messages.push({ role: "tool", tool_call_id: id, content });
      }
    }
    const written = await readFile(join(cwd, "receipt.txt"), "utf8");
    await rm(cwd, { recursive: true });
    return { output: { calls, receipt, written, status: task.status } };
  }
}
