// Keeps BullMQ queues busy on a cluster. For each line of input it waits until every job added so
// far is done or gone, and each queue has done more, and prints the counts as a line of JSON.
const assert = require("node:assert/strict");
const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq");
const { Cluster } = require("ioredis");

const WAIT_MS = 90_000;
const ADD_EVERY_MS = 100;
const [port, ...names] = process.argv.slice(2);
let counts = { done: 0, lost: 0, twice: 0, refused: 0 };

function connect() {
  // By default a command is given up after 1.6 s, which is less than a failover takes.
  const options = { maxRedirections: 200, redisOptions: { maxRetriesPerRequest: null } };
  return new Cluster([{ host: "127.0.0.1", port: Number(port) }], options).on("error", complain);
}

function complain(error) {
  console.error(error.message);
}

class Load {
  added = [];
  ran = new Set();

  constructor(name) {
    this.queue = new Queue(name, { connection: connect() }).on("error", complain);
    const options = { connection: connect(), lockDuration: 4000, stalledInterval: 2000 };
    new Worker(name, async (job) => this.work(job), options).on("error", complain);
    this.produce();
  }

  work(job) {
    counts.twice += this.ran.has(job.id);
    this.ran.add(job.id);
    return job.data.number ** 2;
  }

  async produce() {
    for (let number = 0; ; number++) {
      try {
        await this.queue.add("square", { number }, { jobId: `n${number}` });
        this.added.push(number);
      } catch (error) {
        counts.refused++;
        complain(error);
      }
      await sleep(ADD_EVERY_MS);
    }
  }

  async settle() {
    const deadline = Date.now() + WAIT_MS;
    const pause = (what) => {
      assert(Date.now() < deadline, `${this.queue.name}: gave up waiting for ${what}`);
      return sleep(50);
    };
    const wanted = this.added.length + 5;
    while (this.added.length < wanted) await pause("more jobs to be added");
    for (const number of this.added.splice(0)) {
      let job;
      while ((job = await this.queue.getJob(`n${number}`)) && !job.finishedOn) await pause(job.id);
      if (job) assert.equal(job.returnvalue, number ** 2);
      counts[job ? "done" : "lost"]++;
    }
  }
}

async function main() {
  const loads = names.map((name) => new Load(name));
  for await (const _ of createInterface({ input: process.stdin })) {
    await Promise.all(loads.map((load) => load.settle()));
    console.log(JSON.stringify(counts));
    counts = { done: 0, lost: 0, twice: 0, refused: 0 };
  }
  process.exit(0);
}

main();
