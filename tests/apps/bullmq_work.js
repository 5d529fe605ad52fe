// Real work through BullMQ. With the argument `hang`, this is the worker that gets killed.
const assert = require("node:assert/strict");
const { fork } = require("node:child_process");
const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");

const WAIT_MS = 120_000;
const url = new URL(process.env.REDIS_URL);
const connection = { host: url.hostname, port: Number(url.port) };
const workerOptions = { connection, concurrency: 4, lockDuration: 5000, stalledInterval: 1000 };

const handlers = {
  square: (job) => job.data.number ** 2,
  echo: (job) => job.data,
  clock: () => Date.now(),
  flaky: (job) => (job.attemptsMade < 2 ? handlers.broken() : job.attemptsMade + 1),
  broken: () => {
    throw new Error("this attempt fails");
  },
  total: async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b),
};

async function eventually(condition, what) {
  const deadline = Date.now() + WAIT_MS;
  while (!(await condition())) {
    assert(Date.now() < deadline, `gave up waiting for ${what}`);
    await sleep(50);
  }
}

function startWorker(name, handle) {
  return new Worker(name, handle, workerOptions).on("error", (error) => assert.ifError(error));
}

function stepsFor(queue, resultOf) {
  return {
    async "jobs give their results"() {
      const numbers = [...Array(200).keys()];
      const jobs = await queue.addBulk(numbers.map((n) => ({ name: "square", data: { number: n } })));
      for (const n of numbers) assert.equal(await resultOf(jobs[n]), n * n);
      assert.equal(await queue.getCompletedCount(), 200);
      const data = { text: "naïve ✓", nested: [1.5, null, {}, []] };
      assert.deepEqual(await resultOf(await queue.add("echo", data)), data);
    },
    async "a delayed job waits"() {
      const sent = Date.now();
      assert((await resultOf(await queue.add("clock", {}, { delay: 1500 }))) >= sent + 1500);
    },
    async "a failing job is retried"() {
      const options = { attempts: 3, backoff: { type: "exponential", delay: 200 } };
      assert.equal(await resultOf(await queue.add("flaky", {}, options)), 3);
    },
    async "a failure is kept"() {
      const job = await queue.add("broken", {});
      await assert.rejects(resultOf(job), /this attempt fails/);
      assert.deepEqual((await queue.getFailed()).map(({ id }) => id), [job.id]);
    },
    async "a parent waits for its children"() {
      const flows = new FlowProducer({ connection });
      const queueName = queue.name;
      const children = [1, 2, 3].map((number) => ({ name: "square", queueName, data: { number } }));
      assert.equal(await resultOf((await flows.add({ name: "total", queueName, children })).job), 14);
    },
    async "a scheduler repeats a job"() {
      const before = await queue.getCompletedCount();
      await queue.upsertJobScheduler("tick", { every: 300 }, { name: "clock" });
      await eventually(async () => (await queue.getCompletedCount()) >= before + 3, "three runs");
      assert(await queue.removeJobScheduler("tick"));
    },
    async "priorities set the order"() {
      const ranked = new Queue("ranked", { connection });
      for (const priority of [3, 1, 2]) await ranked.add("job", priority, { priority });
      const order = [];
      new Worker("ranked", async (job) => order.push(job.data), { connection });
      await eventually(() => order.length === 3, "three jobs");
      assert.deepEqual(order, [1, 2, 3]);
    },
    async "the job of a killed worker runs again"() {
      const fragile = new Queue("fragile", { connection });
      const job = await fragile.add("job", {});
      const child = fork(__filename, ["hang"]);
      try {
        await once(child, "message", { signal: AbortSignal.timeout(WAIT_MS) });
      } finally {
        child.kill("SIGKILL");
      }
      assert.equal(await job.getState(), "active");
      startWorker("fragile", async () => "recovered");
      await eventually(() => job.isCompleted(), "the stalled job");
      assert.equal((await fragile.getJob(job.id)).returnvalue, "recovered");
    },
  };
}

async function main() {
  console.log(`bullmq ${require("bullmq/package.json").version}`);
  const queue = new Queue("work", { connection, streams: { events: { maxLen: 500 } } });
  const events = new QueueEvents("work", { connection });
  await events.waitUntilReady();
  for (let n = 0; n < 2; n++) startWorker("work", async (job) => handlers[job.name](job));
  const steps = stepsFor(queue, (job) => job.waitUntilFinished(events, WAIT_MS));
  for (const [name, step] of Object.entries(steps)) {
    await step();
    console.log(`  ok: ${name}`);
  }
  process.exit(0);
}

if (process.argv[2] === "hang") {
  startWorker("fragile", () => new Promise(() => process.send("started")));
} else {
  main();
}
