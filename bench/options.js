// The command line.
const { InvalidArgumentError, Option, program } = require('commander');

const numberWhere = (isValid, expected) => (text) => {
  if (!isValid(Number(text))) throw new InvalidArgumentError(`Expected ${expected}.`);
  return Number(text);
};
const count = numberWhere((n) => Number.isInteger(n) && n > 0, 'a whole number above 0');
const seconds = numberWhere((n) => n >= 0.01 && n <= 600, 'a number from 0.01 to 600');

/** Gives the names of the suites to run, and the choices as the suites ask for them. */
function parseOptions(suites) {
  const namesOf = (part) => Object.values(suites).flatMap((suite) => Object.keys(suite[part]));
  const flags = program
    .name('npm run bench --')
    .addOption(new Option('-s, --suite <names...>', 'suites to run').choices(Object.keys(suites)))
    .addOption(new Option('-w, --workload <names...>', 'workloads to run').choices(namesOf('WORKLOADS')))
    .addOption(
      new Option('-c, --contender <names...>', 'libraries or features').choices(namesOf('CONTENDERS')),
    )
    .option('-r, --rounds <count>', 'rounds to take the medians of', count, 3)
    .option('-t, --seconds <seconds>', 'measured time of each run in peers and width', seconds)
    .option('--warmup <seconds>', 'warm-up before each of those runs', seconds)
    .option('--java-warmup <seconds>', "warm-up of each Java contender's processes", seconds, 30)
    .option('--no-java', 'leave out Java Redisson')
    .option('--cpu-prof', "write CPU profiles of redis-baton's processes")
    .addOption(
      new Option('--write', 'put the results of whole suites into docs/').conflicts([
        'workload',
        'contender',
        'cpuProf',
      ]),
    )
    .addHelpText('after', '\nExample:\n  npm run bench -- -w contended -c getLock redis-semaphore -r 1')
    .parse()
    .opts();

  const chosen = (names) => (table) => Object.keys(table).filter((name) => !names || names.includes(name));
  const workloads = chosen(flags.workload);
  const contenders = chosen(flags.contender);
  const suiteNames = chosen(flags.suite)(suites).filter(
    (name) =>
      workloads(suites[name].WORKLOADS).length > 0 &&
      (!flags.contender || contenders(suites[name].CONTENDERS).length > 0),
  );
  if (suiteNames.length === 0) program.error('error: no suite has both those workloads and those contenders');

  return {
    suiteNames,
    workloads,
    contenders,
    rounds: flags.rounds,
    java: flags.java,
    javaWarmupMs: flags.javaWarmup * 1000,
    write: flags.write,
    cpuProf: flags.cpuProf,
    timing: ({ warmupMs, ms }) => ({
      warmupMs: flags.warmup ? flags.warmup * 1000 : warmupMs,
      ms: flags.seconds ? flags.seconds * 1000 : ms,
    }),
    profile: (workload, id, round) => flags.cpuProf && `${workload}.${id}.round${round}`,
  };
}

module.exports = { parseOptions };
