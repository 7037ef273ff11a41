# Asked before every call, with the call's final input. Of the rules that match, the strictest decides.
rules:
  - id: large-payment
    effect: require-approval
    capability: pay_claim
    when: input.amount > context.facts.approvalLimit
    reason: A manager approves payments above the limit.
