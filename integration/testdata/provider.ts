// A provider that only an extension knows, with a key from the environment.
export default function (pi) {
  pi.registerProvider("private", {
    baseUrl: process.env.PRIVATE_URL,
    apiKey: "$PRIVATE_KEY",
    api: "openai-completions",
    models: [
      {
        id: "team/model",
        name: "Private",
        reasoning: false,
        input: ["text"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        contextWindow: 100000,
        maxTokens: 1000,
      },
    ],
  });
}
