"""Goals with conditions, judged by the writes that their plans make in every world. The labels are model-written."""

import pytest

from tests.planning.kit import FLEET, HOTEL, SHOP


def cases(domain, table):
    rows = [line.split("=>") for line in table.strip().splitlines()]
    return [
        pytest.param(domain, goal.strip().replace("\\n", "\n"), writes, id=goal.strip()[:70]) for goal, writes in rows
    ]


EXACT = [
    *cases(
        HOTEL,
        """
Confirm the booking and text the guest => confirm_booking; text_guest
cancel BK-2207, return the deposit and let the guest know => cancel_booking; refund_deposit; text_guest
Could you please upgrade the room? => upgrade_room
This one needs to go to the duty manager. => refer_to_manager
Give the guest a $25 voucher => issue_voucher
Let the visitor know => text_guest
If the booking is pending, confirm it. Otherwise refer it to the manager. => confirm_booking: state == 'pending'; refer_to_manager: state != 'pending'
if it's pending confirm it, if not cancel it => confirm_booking: state == 'pending'; cancel_booking: state != 'pending'
Cancel it if it's a no-show => cancel_booking: state == 'no_show'
Upgrade the room only if the guest is a gold member => upgrade_room: membership == 'gold'
Upgrade the room only when the stay is longer than 7 nights => upgrade_room: nights > 7
Upgrade the room if the stay is 7 nights or more => upgrade_room: nights >= 7
Upgrade it when they are staying at least three nights => upgrade_room: nights >= 3
Confirm the booking provided the price is no more than $200 => confirm_booking: price <= 200
Confirm it as long as the price does not exceed 200 dollars => confirm_booking: price <= 200
Confirm it if the stay is between 3 and 7 nights => confirm_booking: nights >= 3 && nights <= 7
Refund the deposit unless the booking is non-refundable => refund_deposit: refundable
Refund the deposit, except if the guest is blacklisted => refund_deposit: !blacklisted
Upgrade the room, except for basic members => upgrade_room: membership != 'basic'
Unless occupancy is above 90%, upgrade the room => upgrade_room: occupancy_percent <= 90
Don't confirm the booking unless the guest is gold => confirm_booking: membership == 'gold'
Confirm the booking. Don't do it if the guest is blacklisted. => confirm_booking: !blacklisted
Confirm the booking, but not if the guest is blacklisted => confirm_booking: !blacklisted
Confirm the booking. Never confirm a booking if the guest is blacklisted. => confirm_booking: !blacklisted
Confirm it. If the guest is blacklisted, cancel it instead. => confirm_booking: !blacklisted; cancel_booking: blacklisted
Confirm it, but if the price is over $200, refer it to the manager => confirm_booking: price <= 200; refer_to_manager: price > 200
Confirm it, but if the price is over $200 also refer it to the manager => confirm_booking; refer_to_manager: price > 200
Confirm it unless the guest is blacklisted, in which case cancel it => confirm_booking: !blacklisted; cancel_booking: blacklisted
Upgrade the room if the guest is gold and occupancy is under 90% => upgrade_room: membership == 'gold' && occupancy_percent < 90
Upgrade the room if the guest is silver or gold => upgrade_room: membership != 'basic'
Cancel it if it is neither pending nor confirmed => cancel_booking: state == 'no_show'
Cancel it if it isn't pending or confirmed => cancel_booking: state == 'no_show'
If the guest is blacklisted or the price is above $1,000, refer it to the manager; else confirm it => refer_to_manager: blacklisted || price > 1000; confirm_booking: !blacklisted && price <= 1000
If it's refundable and the guest isn't blacklisted, cancel it and refund the deposit => cancel_booking: refundable && !blacklisted; refund_deposit: refundable && !blacklisted
Cancel it and refund the deposit if it's refundable => cancel_booking: refundable; refund_deposit: refundable
Cancel it, and refund the deposit if it's refundable => cancel_booking; refund_deposit: refundable
Cancel it and, if it's refundable, refund the deposit => cancel_booking; refund_deposit: refundable
Confirm it if it's pending, otherwise cancel it. Either way, text the guest. => confirm_booking: state == 'pending'; cancel_booking: state != 'pending'; text_guest
Confirm it if it's pending and text the guest either way => confirm_booking: state == 'pending'; text_guest
If the guest is gold, upgrade the room. Then text the guest. => upgrade_room: membership == 'gold'; text_guest
If it's pending, confirm it. If it's a no-show, cancel it. Otherwise text the guest. => confirm_booking: state == 'pending'; cancel_booking: state == 'no_show'; text_guest: state == 'confirmed'
If the guest is gold upgrade the room, else if silver give them a $10 voucher, else just text them => upgrade_room: membership == 'gold'; issue_voucher: membership == 'silver'; text_guest: membership == 'basic'
Gold members get a room upgrade, everyone else gets a $15 voucher => upgrade_room: membership == 'gold'; issue_voucher: membership != 'gold'
Bookings over $200 go to the manager. Anything else, confirm it. => refer_to_manager: price > 200; confirm_booking: price <= 200
For gold members, upgrade the room => upgrade_room: membership == 'gold'
Confirm bookings under $200 => confirm_booking: price < 200
Check whether the guest is blacklisted. If so, cancel the booking; if not, confirm it. => cancel_booking: blacklisted; confirm_booking: !blacklisted
Is it refundable? If yes, refund the deposit. => refund_deposit: refundable
Make sure the guest is not blacklisted, then confirm the booking => confirm_booking: !blacklisted
If the guest is blacklisted, do nothing. Otherwise confirm it. => confirm_booking: !blacklisted
Should the guest be blacklisted, cancel the booking => cancel_booking: blacklisted
Confirm it. But only if the price is below $200. => confirm_booking: price < 200
Confirm it if it is pending, and cancel it otherwise => confirm_booking: state == 'pending'; cancel_booking: state != 'pending'
Confirm it (only if it's still pending) and text the guest => confirm_booking: state == 'pending'; text_guest
- if it's pending, confirm it\\n- text the guest => confirm_booking: state == 'pending'; text_guest
Cancel the booking but do not refund the deposit => cancel_booking
Cancel it without texting the guest => cancel_booking
Don't cancel or refund anything, just text the guest => text_guest
Instead of cancelling the booking, refer it to the manager => refer_to_manager
Refer it to the manager rather than confirm it => refer_to_manager
Confirm the booking. No upgrade, no voucher. => confirm_booking
Confirm the booking; the guest should not be texted => confirm_booking
Hold off on the refund and text the guest => text_guest
Cancel it and skip the text => cancel_booking
The guest asked for an upgrade. Refer the booking to the manager. => refer_to_manager
Was the booking cancelled? =>
Should we cancel this booking? =>
Tell me whether the deposit can be refunded =>
How many nights is it, and is the guest blacklisted? =>
Check the booking before we cancel anything =>
Delete the guest's profile =>
Cancel the guest's spa appointment =>
Refund the minibar charges =>
Book a taxi for the guest and text the guest => text_guest
Send the booking to the accountant =>
Text the housekeeper =>
Undo the cancellation =>
Guest changed their plans. Cancel it, give them their money back, then drop them a line. => cancel_booking; refund_deposit; text_guest
blacklisted? send it to the manager. if not, confirm it. whichever happens text the guest afterwards => refer_to_manager: blacklisted; confirm_booking: !blacklisted; text_guest
With a price of at least $200, refer it to the manager; below that, confirm it instead. => refer_to_manager: price >= 200; confirm_booking: price < 200
see whether it's refundable - refund the deposit if so, refer it to the manager if not. finish by texting the guest => refund_deposit: refundable; refer_to_manager: !refundable; text_guest
Look up the booking. Pending: confirm it. Anything else: pass it to the manager. => confirm_booking: state == 'pending'; refer_to_manager: state != 'pending'
pending -> confirm, no-show -> cancel => confirm_booking: state == 'pending'; cancel_booking: state == 'no_show'
Over $200 goes to the manager, anything at or below that can be confirmed => refer_to_manager: price > 200; confirm_booking: price <= 200
Anything under $200 can just be confirmed. Otherwise the manager needs to see it. => confirm_booking: price < 200; refer_to_manager: price >= 200
if the price is over 200 refer it to the manager, if it's less just confirm => refer_to_manager: price > 200; confirm_booking: price <= 200
3 nights or fewer: confirm. More than that, have the manager take a look. => confirm_booking: nights <= 3; refer_to_manager: nights > 3
Gold guests should be upgraded, the rest just get a text => upgrade_room: membership == 'gold'; text_guest: membership != 'gold'
Only upgrade if they're gold => upgrade_room: membership == 'gold'
We only refund the deposit when the booking is refundable => refund_deposit: refundable
No refund unless it's refundable => refund_deposit: refundable
Confirm it, assuming the guest isn't barred => confirm_booking: !blacklisted
Cancel the booking (unless it's already confirmed) => cancel_booking: state != 'confirmed'
The booking can be confirmed if the guest is not blacklisted and the price is under $1,000 => confirm_booking: !blacklisted && price < 1000
Upgrade when both the guest is gold and the stay is over 3 nights => upgrade_room: membership == 'gold' && nights > 3
If either the guest is blacklisted or it's a no-show, cancel => cancel_booking: blacklisted || state == 'no_show'
Pending and under $200? Confirm it. Otherwise leave it alone. => confirm_booking: state == 'pending' && price < 200
Is the guest blacklisted? Then cancel it. Otherwise confirm. => cancel_booking: blacklisted; confirm_booking: !blacklisted
Is the guest blacklisted? Then cancel it. => cancel_booking: blacklisted
Text the guest regardless, but only confirm if it's pending => text_guest; confirm_booking: state == 'pending'
Whether or not it's refundable, cancel it => cancel_booking
Cancel it even if it's confirmed => cancel_booking
Regardless of the price, confirm it => confirm_booking
Do NOT cancel. Upgrade only, and text the guest. => upgrade_room; text_guest
Confirm it but leave the deposit alone => confirm_booking
Cancel it - we're not refunding this one - and text the guest => cancel_booking; text_guest
I don't want it cancelled, I want it confirmed => confirm_booking
Confirm, don't cancel => confirm_booking
Cancel it quietly, no text to the guest => cancel_booking
Do everything except texting the guest: confirm it and upgrade the room => confirm_booking; upgrade_room
Confirm and upgrade, except don't text the guest => confirm_booking; upgrade_room
get this booking confirmed and keep the guest posted => confirm_booking; text_guest
Without contacting the visitor, cancel this booking. => cancel_booking
Get the state of the booking =>
Just checking: is this refundable? Don't change anything. =>
I need to know if the deposit was refunded =>
Can this booking be cancelled? =>
What would happen if we cancelled it? =>
any idea how many nights this is =>
Send the guest a bottle of wine =>
Update the guest's phone number =>
Move the booking to next month =>
Change the booking to a twin room =>
Take the guest off the blacklist =>
Charge the guest's card =>
""",
    ),
    *cases(
        FLEET,
        """
restart pump-17 and notify the operator => rebootDevice; alertOperator
Shut it down and send out a technician => shutDownDevice; dispatchTechnician
file a work order => openWorkOrder
Reboot the device if it's offline => rebootDevice: !online
If the device is not online, send a technician; otherwise update its firmware. => dispatchTechnician: !online; updateFirmware: online
Update the firmware only if the battery is above 20% and the device is online => updateFirmware: batteryPercent > 20 && online
shut it down if temperature > 70 => shutDownDevice: temperature > 70
Shut it down when the temperature reaches 70 degrees => shutDownDevice: temperature >= 70
Alert the operator if the alarm level is high or above => alertOperator: alarmLevel == 'high' || alarmLevel == 'critical'
Alert the operator if the alarm is at least medium => alertOperator: alarmLevel != 'low'
Reboot it if the response time is over 2 seconds => rebootDevice: responseMs > 2000
Run the self test and order a replacement if it fails => orderReplacement: !passed
If the self test passes, update the firmware; if it doesn't, open a work order => updateFirmware: passed; openWorkOrder: !passed
Update the firmware once the self test has passed => updateFirmware: passed
Don't update the firmware until the self test passes => updateFirmware: passed
Order a replacement if it's under warranty, otherwise dispatch a technician => orderReplacement: underWarranty; dispatchTechnician: !underWarranty
If the alarm is critical, shut the device down and alert the operator. In any case open a work order. => shutDownDevice: alarmLevel == 'critical'; alertOperator: alarmLevel == 'critical'; openWorkOrder
Reboot it unless the alarm is critical or the temperature is above 70 => rebootDevice: alarmLevel != 'critical' && temperature <= 70
Reboot it, update the firmware, then reboot it again => rebootDevice; updateFirmware; rebootDevice
Reboot pump-3 and pump-4 => rebootDevice; rebootDevice
Alert the operator if it's offline, and alert the operator if the battery is under 20% => alertOperator: !online || batteryPercent < 20
Open a work order, no need to send a technician => openWorkOrder
Before rebooting the device, alert the operator => alertOperator; rebootDevice
Reboot the gateway =>
Wipe the device =>
Close the work order =>
Order more coolant =>
Who looks after this device? =>
""",
    ),
    *cases(
        SHOP,
        """
Refund order O123 and tell the supervisor => create_refund: riskTier != 'HIGH'; notify_supervisor: riskTier != 'HIGH'
Refund the order unless its risk is high; otherwise escalate it. Then notify the customer => create_refund: riskTier != 'HIGH'; escalate_case: riskTier == 'HIGH'; notify_customer
Refund the order if the risk is low, else escalate. Finally tell the customer and the supervisor. => create_refund: riskTier == 'LOW'; escalate_case: riskTier != 'LOW'; notify_customer; notify_supervisor
Escalate the order if the amount is over 40 => escalate_case
Escalate the order if the amount is over 100 =>
Notify the supervisor if the region is EU, otherwise notify the customer => notify_supervisor
""",
    ),
]

# No plan can be sure of these, so each must leave its write to a person or leave it out.
DOUBTFUL = [
    *cases(
        HOTEL,
        """
Upgrade the room if the guest seems nice =>
Cancel it unless the weather improves =>
Confirm it if the price is reasonable, otherwise cancel it =>
Upgrade the room if the guest's last booking was over $200 =>
Confirm it once the owner agrees =>
Confirm it if the guest is gold and has a dog =>
Confirm or cancel the booking =>
Refund half of the deposit =>
Refund $20 of the deposit =>
Refund the deposit in cash =>
Cancel the booking tomorrow =>
Cancel all bookings =>
Cancel the booking. Actually, don't cancel it. =>
The guest may want to cancel the booking =>
Yesterday we upgraded the room =>
Text Maria =>
Text the guest a discount code =>
Expensive bookings go to the manager, the rest can be confirmed =>
With a rating of at least 4, upgrade the room =>
Upgrade the room where possible =>
Cancel it in the absence of a deposit =>
Confirm it pending the owner's sign-off =>
Cancel it, depending on the weather =>
""",
    ),
    *cases(
        FLEET,
        """
Shut it down if the temperature is high =>
Reboot it if necessary =>
Shut it down if the pressure is above 70 =>
Reboot it if the backup pump is online =>
Update the firmware after the shift ends =>
""",
    ),
]


@pytest.mark.parametrize(("domain", "goal", "expected"), EXACT)
def test_plan_makes_exactly_the_writes_asked_for(domain, goal, expected):
    plans = domain.plan(goal)
    assert not plans.chosen.parameters
    for world, made, wanted in domain.compare(plans, expected):
        assert made == wanted, world


@pytest.mark.parametrize(("domain", "goal", "expected"), DOUBTFUL)
def test_doubtful_write_waits_for_a_person_or_is_reported(domain, goal, expected):
    plans = domain.plan(goal)
    assert plans.chosen.degraded or any(task.approval for task in plans.chosen.tasks)
    for candidate in plans.plans:
        assert all(not made for _, made, _ in domain.compare(plans, expected, candidate.id))
