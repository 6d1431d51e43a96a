// Stands for a serverless platform: calls the handler of the file that it is given. The test does the freezing.
require('tsx/cjs');
const { answerCalls } = require('../support');

answerCalls({ handler: require(process.argv[2]).handler });
