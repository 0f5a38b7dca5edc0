// Notes the longest time for which the parent's event loop stands still. /stall gives it, and begins anew.
export default function (pi) {
  let [last, longest] = [performance.now(), 0];
  setInterval(() => {
    const now = performance.now();
    [last, longest] = [now, Math.max(longest, now - last)];
  }, 2).unref();
  pi.registerCommand("stall", {
    handler: async (_args, ctx) => {
      ctx.ui.notify(`stall ${longest}`);
      longest = 0;
    },
  });
}
