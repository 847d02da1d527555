// Whether a pattern, bare or written as /pattern/flags, is found in a text.
(text, pattern) => {
  const literal = /^\/(.*?)\/([gimusy]*)$/.exec(pattern);
  return (literal ? new RegExp(literal[1], literal[2]) : new RegExp(pattern)).test(text);
};
