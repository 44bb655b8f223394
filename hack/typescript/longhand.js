// ESLint's rules for one effect a statement. All of the project's TypeScript and JavaScript follows them.

const outsideStatement = ":not(ExpressionStatement > .expression, ForStatement > .init, ForStatement > .update)";

const forbidden = {
  [`AssignmentExpression${outsideStatement}`]: "Make this assignment a statement of its own.",
  [`UpdateExpression${outsideStatement}`]: "Make this ++ or -- a statement of its own.",
  SequenceExpression: "Write one statement for each effect, in place of the comma operator.",
  "VariableDeclarator[id.type='ArrayPattern'][init.type='ArrayExpression']": "Declare one thing in each statement.",
  "AssignmentExpression[left.type='ArrayPattern'][right.type='ArrayExpression']": "Assign one thing in each statement.",
};

export const longhand = {
  rules: {
    curly: ["error", "multi-line", "consistent"],
    // Prettier breaks code, but not comments and strings.
    "max-len": ["error", { code: 120 }],
    "no-nested-ternary": "error",
    "no-restricted-syntax": [
      "error",
      ...Object.entries(forbidden).map(([selector, message]) => ({ selector, message })),
    ],
    // This refuses `a && f();` and `a ? f() : g();`.
    "no-unused-expressions": "error",
    "one-var": ["error", "never"],
  },
};
