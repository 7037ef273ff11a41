id: shop
facts:
  currency: EUR
  approvalLimit: 500
