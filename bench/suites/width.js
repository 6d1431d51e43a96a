// Every feature, with one caller and with many.
const { startDeployment } = require('../../test/support');
const { measureFresh } = require('../measure');
const { interleave } = require('../rounds');
const { FEATURES } = require('../workers/features');

const SHORT = { processes: 1, body: 'empty', warmupMs: 350, ms: 250 };
const WORKLOADS = {
  one: { ...SHORT, title: 'One caller', callers: 1 },
  many: { ...SHORT, title: '64 callers, distinct names', callers: 64 },
  queued: { ...SHORT, title: '64 callers, one name', callers: 64, oneName: true, body: 'turn' },
};

async function run(options) {
  const ids = options.contenders(FEATURES);
  const topologyOf = (id) => FEATURES[id].topology ?? 'single';
  const deployments = {};
  try {
    for (const id of ids) deployments[topologyOf(id)] ??= await startDeployment(topologyOf(id));
    const figures = {};
    for (const name of options.workloads(WORKLOADS)) {
      const workload = WORKLOADS[name];
      const entrants = ids.filter((id) => !workload.oneName || FEATURES[id].queues);
      figures[name] = await interleave(name, entrants, options.rounds, (id, round) =>
        measureFresh({
          id,
          admits: FEATURES[id].admits,
          deployment: deployments[topologyOf(id)],
          workload,
          timing: options.timing(workload),
          profile: FEATURES[id].ours && options.profile(name, id, round),
        }),
      );
    }
    return { figures };
  } finally {
    await Promise.all(Object.values(deployments).map((deployment) => deployment.stop()));
  }
}

module.exports = { CONTENDERS: FEATURES, WORKLOADS, run };
