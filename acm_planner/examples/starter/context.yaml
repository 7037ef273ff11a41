# Facts known when planning. The plan is bound to them: change one, and `acm run` refuses until you plan again.
# What differs from run to run, such as the claim's id, is a parameter instead.
id: finance
facts:
  currency: EUR
  approvalLimit: 100
