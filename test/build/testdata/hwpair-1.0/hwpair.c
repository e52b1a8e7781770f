// A module that shows the text of its firmware as a parameter. It is written for kernels before 6.12, as docs/build.md says.
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

int hwpair_read_firmware(char *text, size_t size);
static char firmware[32];
module_param_string(firmware, firmware, sizeof(firmware), 0444);

static const struct file_operations operations = {
	.llseek = no_llseek,
};

static struct miscdevice node = {.minor = MISC_DYNAMIC_MINOR, .name = "hwpair", .fops = &operations};

static int __init hwpair_init(void)
{
	return hwpair_read_firmware(firmware, sizeof(firmware)) ?: misc_register(&node);
}
module_init(hwpair_init);

static void __exit hwpair_exit(void)
{
	misc_deregister(&node);
}
module_exit(hwpair_exit);

MODULE_DESCRIPTION("hwrules' test driver");
MODULE_LICENSE("GPL");
