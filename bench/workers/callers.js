// A process of callers that take a lock in a loop. Callers.java is its twin for Redisson.
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises');
const { answerCalls, connect } = require('../../test/support');
const { CONTENDERS } = require('./contenders');
const { FEATURES } = require('./features');

const PROBE_MS = 20;

/** Milliseconds on the clock that all processes of the machine share. */
function now() {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

let hold, data;
let probeFailed = false;

const BODIES = {
  empty: () => {},
  turn: () => nextTurn(),
  sleep: ({ holdMs }) => sleep(holdMs),
  counter: async () => data.set('counter', Number(await data.get('counter')) + 1),
};

/** Sends in one caller too many, since callers on distinct names would never show a lock that lets all in. */
function probe(admits) {
  const room = admits === Infinity ? 1 : admits;
  const name = `probe:${process.pid}`;
  let inside = 0;
  const body = async () => {
    probeFailed ||= ++inside > room;
    await sleep(PROBE_MS);
    inside--;
  };
  for (let i = 0; i < room; i++) void hold(name, body);
  void (hold.rival ?? hold)(name, body);
}

/** Runs the callers until `to`, and reports on the time since `from`. Waits still open are left open. */
async function run(workload, from, to) {
  const { callers, oneName, restMs } = workload;
  const work = BODIES[workload.body];
  const waitingSince = Array.from({ length: callers }, () => Infinity);
  const holds = [];
  let calls = 0;
  let inside = 0;
  let longestWaitMs = 0;
  let cpuAtStart, cpu;

  // Callers look too, since locks in memory never let a timer run.
  const watchClock = (time) => {
    if (time >= from) cpuAtStart ??= process.cpuUsage();
    if (time >= to) cpu ??= process.cpuUsage(cpuAtStart);
    return time;
  };
  const endWait = (caller, time) => {
    longestWaitMs = Math.max(longestWaitMs, Math.min(time, to) - Math.max(waitingSince[caller], from));
    waitingSince[caller] = Infinity;
  };

  const loop = async (caller) => {
    const name = oneName ? 'shared' : `own:${process.pid}:${caller}`;
    const recordedBody = async () => {
      const entered = now();
      if (entered >= to) return;
      endWait(caller, entered);
      inside++;
      await work(workload);
      inside--;
      holds.push(entered, now());
    };
    let ran = false;
    const body = oneName ? recordedBody : () => void (ran = true);
    for (let called = now(); called < to;) {
      if (oneName) waitingSince[caller] = called;
      await hold(name, body);
      if (restMs) await sleep(restMs);
      const returned = watchClock(now());
      if (!oneName && !ran) throw new Error(`The free lock ${name} was refused.`);
      ran = false;
      // A call across an edge counts in part. Callers in step would otherwise be counted in whole waves.
      if (returned > from)
        calls += (Math.min(returned, to) - Math.max(called, from)) / (returned - called || 1);
      called = returned;
    }
  };

  const loops = waitingSince.map((_, caller) => loop(caller));
  for (const edge of [from, to]) while (watchClock(now()) < edge) await sleep(edge - now());
  if (!oneName) await Promise.all(loops);
  while (inside > 0) await sleep(1);
  waitingSince.forEach((_, caller) => endWait(caller, to));
  return { calls, holds, longestWaitMs, cpuUs: cpu.user + cpu.system, probeFailed };
}

answerCalls({
  async open(id, deployment) {
    const contender = CONTENDERS[id] ?? FEATURES[id];
    hold = await contender.open(deployment);
    // Every contender's bodies get the same plain connection.
    data = connect(deployment, { lazyConnect: true }).redis;
    await hold(`first:${process.pid}`, BODIES.empty);
    probe(contender.admits ?? 1);
  },
  now,
  run,
});
