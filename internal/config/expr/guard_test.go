package expr

import "testing"

func TestAGuardIsADeviceWithoutWhichTheConditionIsFalse(t *testing.T) {
	for source, want := range map[string]string{
		`hasDevice('gpu')`: "gpu",
		`kernelAtLeast('5') && (hasDevice('gpu') && hasDevice('npu'))`: "gpu",
		`int(label('absent')) > 1 && hasDevice('gpu')`:                 "gpu",

		`!hasDevice('gpu')`:                       "",
		`!(hasDevice('npu') && hasDevice('gpu'))`: "",
		`hasDevice('gpu') && false || true`:       "",
		`hasDevice('gpu') ? false : true`:         "",
		`hasDevice('gpu') == false`:               "",
		`hasDevice(label('kind', 'npu')) && true`: "",
		`['gpu', 'npu'].exists(d, hasDevice(d))`:  "",
		`[].all(d, hasDevice('gpu'))`:             "",
	} {
		c := condition(t, source)
		// The worker has no gpu, and meets every condition that has no guard.
		if matches, err := c.Eval(worker); c.Guard() != want || matches != (want == "") || err != nil {
			t.Errorf("%s: the guard is %q, want %q; Eval gives %t, %v", source, c.Guard(), want, matches, err)
		}
	}
}
