// BullMQ's side of bench/tasks.py. Jobs are removed when they complete, which is its cheapest way.
const fs = require("node:fs");
const { Queue, Worker } = require("bullmq");

const connection = { url: process.env.REDIS_URL };
const opts = { removeOnComplete: true };

const modes = {
  // Job schedulers, each every second, spread evenly over the second.
  async schedule(rate, concurrency) {
    const arrivals = fs.openSync("arrivals", "a");
    const note = async (job) => {
      const now = performance.timeOrigin + performance.now();
      fs.writeSync(arrivals, `${job.id.split(":").at(-1)} ${now}\n`);
    };
    const queue = new Queue("q", { connection });
    const start = Date.now() + 1000;
    await Promise.all(
      Array.from({ length: rate }, (_, n) => {
        const startDate = start + Math.floor((n * 1000) / rate);
        return queue.upsertJobScheduler(`job-${n}`, { every: 1000, startDate }, { opts });
      }),
    );
    new Worker("q", note, { connection, concurrency: Number(concurrency) });
    await new Promise((resolve) => setTimeout(resolve, start - Date.now()));
  },
  async fill(count, payload) {
    const job = { name: "job", data: JSON.parse(payload), opts };
    await new Queue("q", { connection }).addBulk(Array(Number(count)).fill(job));
  },
  async drain(concurrency) {
    new Worker("q", async () => {}, { connection, concurrency: Number(concurrency) });
  },
};

modes[process.argv[2]](...process.argv.slice(3)).then(() => fs.writeFileSync("ready", ""));
