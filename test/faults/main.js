// npm run test:faults -- --seed N --minutes M [--topology single cluster] [--fault 'black hole' restart]
const { randomInt } = require('node:crypto');
const { InvalidArgumentError, Option, program } = require('commander');
const { underFaults } = require('./course');
const { FAULT_KINDS, lanesFor } = require('./faults');
const { report } = require('./report');
const { TOPOLOGIES, runFaults } = require('./run');

const numberWhere = (isValid, expected) => (text) => {
  if (text.trim() === '' || !isValid(Number(text))) throw new InvalidArgumentError(`Expected ${expected}.`);
  return Number(text);
};

async function main({ seed, minutes, topology: chosen, fault: kinds }) {
  const topologies = chosen.filter((topology) => lanesFor(topology, kinds).length > 0);
  if (topologies.length === 0)
    program.error(`error: ${kinds.join(', ')} cannot happen on ${chosen.join(', ')}.`);
  const share = minutes / topologies.length;
  const results = {};
  for (const topology of topologies) {
    console.log(`Seed ${seed}: ${topology} for ${Math.round(share * 60)} s`);
    const { examples, folder } = (results[topology] = await runFaults({
      topology,
      seed,
      course: underFaults(share * 60_000, kinds),
    }));
    if (examples.length === 0) continue;
    process.exitCode = 1;
    for (const { check, message } of examples) console.error(`  ${check}: ${message}`);
    console.error(`FAILED with seed ${seed}. The history is in ${folder}`);
    const only = kinds ? ` --fault '${kinds.join("' '")}'` : '';
    console.error(
      `Again: npm run test:faults -- --seed ${seed} --minutes ${share} --topology ${topology}${only}`,
    );
  }
  console.log(`\n${report(results)}`);
}

void program
  .name('npm run test:faults --')
  .description('Runs random lock operations under faults, and checks their history.')
  .addOption(
    new Option('--seed <n>', 'decides the operations and the faults')
      .argParser(numberWhere(Number.isSafeInteger, 'a whole number'))
      .default(randomInt(1e9), 'random'),
  )
  .option(
    '--minutes <m>',
    'time under load, shared among the topologies',
    numberWhere((minutes) => minutes > 0 && minutes <= 600, 'a number above 0, up to 600'),
    2,
  )
  .addOption(
    new Option('--topology <names...>', 'where to run').choices(TOPOLOGIES).default(TOPOLOGIES, 'all'),
  )
  .addOption(new Option('--fault <kinds...>', 'inject only these').choices(FAULT_KINDS))
  .action(main)
  .parseAsync();
