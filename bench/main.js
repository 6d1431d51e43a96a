// `npm run bench`. docs/performance.md has the method; `--help` has the flags.
const { mkdirSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { parseOptions } = require('./options');
const { OUTPUT, PROFILES } = require('./processes');
const drawChart = require('./report/chart');
const { writeChart, writeSection } = require('./report/docs');
const { paragraphs, tidy } = require('./report/format');
const describeSetting = require('./report/setting');

const SUITES = {
  peers: { ...require('./suites/peers'), report: require('./report/peers') },
  width: { ...require('./suites/width'), report: require('./report/width') },
  growth: { ...require('./suites/growth'), report: require('./report/growth') },
};

async function main() {
  const options = parseOptions(SUITES);
  mkdirSync(OUTPUT, { recursive: true });
  for (const name of options.suiteNames) {
    const suite = SUITES[name];
    const results = await suite.run(options);
    writeFileSync(join(OUTPUT, `${name}.json`), JSON.stringify(results, null, 2));
    const report = paragraphs(describeSetting(suite, options), suite.report(results));
    console.log(`\n${await tidy(paragraphs(`## ${name}`, report))}`);
    if (options.write)
      await writeSection(name, paragraphs(name === 'peers' && writeChart(drawChart(results)), report));
  }
  if (options.cpuProf) console.error(`The CPU profiles are in ${PROFILES}.`);
  console.error(`Done in ${Math.round(process.uptime())} s. Every round's figures are in ${OUTPUT}.`);
}

void main();
