// The part of a driver that another module needs. It gets the firmware.
#include <linux/device.h>
#include <linux/firmware.h>
#include <linux/module.h>

int hwpair_read_firmware(char *text, size_t size);

int hwpair_read_firmware(char *text, size_t size)
{
	struct device *device = root_device_register("hwpair");
	const struct firmware *firmware;
	int error;

	if (IS_ERR(device))
		return PTR_ERR(device);
	error = request_firmware_direct(&firmware, "hwpair/chip.bin", device);
	if (!error) {
		snprintf(text, size, "%.*s", (int)firmware->size, firmware->data);
		release_firmware(firmware);
	}
	root_device_unregister(device);
	return error;
}
EXPORT_SYMBOL_GPL(hwpair_read_firmware);

MODULE_FIRMWARE("hwpair/chip.bin");
MODULE_DESCRIPTION("hwrules' test library");
MODULE_LICENSE("GPL");
