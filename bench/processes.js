// Starts and ends the Node processes that are measured.
const { join } = require('node:path');
const { startChild } = require('../test/support');

const OUTPUT = join(__dirname, '../.cache/bench');
const PROFILES = join(OUTPUT, 'profiles');

/** @param profile If given, the name under which the process leaves a CPU profile. */
function startWorker(script, { profile, execArgv = [] }) {
  const profiling = profile
    ? [
        '--cpu-prof',
        `--cpu-prof-dir=${PROFILES}`,
        `--cpu-prof-name=${profile}.cpuprofile`,
        `--require=${require.resolve('./workers/exit-on-signal')}`,
      ]
    : [];
  return startChild(require.resolve(`./workers/${script}`), { execArgv: [...execArgv, ...profiling] });
}

const stopWorkers = (workers) => Promise.all(workers.map((worker) => worker.kill('SIGTERM')));

module.exports = { OUTPUT, PROFILES, startWorker, stopWorkers };
