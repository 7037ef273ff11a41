# What is wanted, in words. `acm plan` turns it into a plan file.
id: pay-expense-claim
intent: Look up the expense claim, pay the claim, and then email the employee the payment id.
constraints:
  maxTimeSeconds: 60
