// node webpack.js ENTRY OUTPUT_FOLDER
const webpack = require('webpack');

const [entry, path] = process.argv.slice(2);

webpack({ mode: 'production', target: 'node', entry, output: { path } }, (error, stats) => {
  if (error ?? stats.hasErrors()) throw error ?? new Error(stats.toString('errors-only'));
});
