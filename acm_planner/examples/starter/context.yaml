# Facts known when planning. Plan files and previews are bound to them: change one, and make those again.
# What differs from run to run, such as the claim's id, is a parameter instead.
id: finance
facts:
  currency: EUR
  approvalLimit: 100
