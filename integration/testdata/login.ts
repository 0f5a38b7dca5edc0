// A provider whose login takes a while to renew, during which Pi holds the lock on auth.json.
import { appendFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";

export default function (pi) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  pi.registerProvider("club", {
    baseUrl: process.env.LOGIN_URL,
    api: "openai-completions",
    models: [{ id: "member", name: "Member", input: ["text"], cost, contextWindow: 100000, maxTokens: 1000 }],
    oauth: {
      name: "Club",
      login: () => Promise.reject(new Error("nobody is there to log in")),
      async refreshToken(credentials) {
        await pause(2000);
        appendFileSync(`${process.env.HOME}/renewals`, "renewed\n");
        return { ...credentials, access: "renewed", expires: Date.now() + 86_400_000 };
      },
      getApiKey: ({ access }) => access,
    },
  });
}
