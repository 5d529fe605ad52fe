// Adds a BullMQ job and waits for its outcome: node to_bullmq.js QUEUE NAME
// See docs/task-queues.md.
const { text } = require("node:stream/consumers");
const { Queue, QueueEvents } = require("bullmq");

async function main(queueName, name) {
  const { BULLMQ_REDIS_URL, KEYDBPY_ID, KEYDBPY_ATTEMPT } = process.env;
  const data = JSON.parse((await text(process.stdin)) || "{}");
  const options = { connection: { url: BULLMQ_REDIS_URL } };
  const events = new QueueEvents(queueName, options);
  await events.waitUntilReady();
  const job = await new Queue(queueName, options).add(name, data, {
    jobId: `${KEYDBPY_ID}-${KEYDBPY_ATTEMPT}`,
    removeOnComplete: 1000,
    removeOnFail: 1000,
  });
  // The runner is stopping this run. A job that has not started yet now never will.
  process.on("SIGTERM", () => job.remove().finally(() => process.exit(1)));
  return JSON.stringify(await job.waitUntilFinished(events)) ?? "";
}

main(...process.argv.slice(2)).then(
  (result) => process.stdout.write(result, () => process.exit(0)),
  (error) => process.stderr.write(error.message, () => process.exit(1)),
);
