<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libtickprof-bench.so.0'>
  <elf-function-symbols>
    <elf-symbol name='tickprof_abi_bench_add' version='TICKPROF_BENCH_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_bench_main' version='TICKPROF_BENCH_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='../../lib/bench/main.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <pointer-type-def type-id='26a90f95' size-in-bits='64' id='9b23c9ad'/>
    <function-decl name='tickprof_bench_main' mangled-name='tickprof_bench_main' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_bench_main@@TICKPROF_BENCH_0.1'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9b23c9ad'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../../lib/bench/registry.c' language='LANG_C11'>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='tickprof_abi_bench_part' size-in-bits='512' is-struct='yes' visibility='default' id='c91c7b69'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='line' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='file' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='variant' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='loop' type-id='7cf4a487' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='step' type-id='978972e5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_bench' size-in-bits='256' is-struct='yes' visibility='default' id='c90cabaa'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='parameter' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='input' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='items' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='c91c7b69' const='yes' id='b208c066'/>
    <pointer-type-def type-id='b208c066' size-in-bits='64' id='8fc6b7a4'/>
    <pointer-type-def type-id='c90cabaa' size-in-bits='64' id='b89fcf38'/>
    <pointer-type-def type-id='421c65f9' size-in-bits='64' id='978972e5'/>
    <pointer-type-def type-id='1c62a2db' size-in-bits='64' id='7cf4a487'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='tickprof_abi_bench_add' mangled-name='tickprof_abi_bench_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_abi_bench_add@@TICKPROF_BENCH_0.1'>
      <parameter type-id='8fc6b7a4'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-type size-in-bits='64' id='421c65f9'>
      <parameter type-id='b89fcf38'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='1c62a2db'>
      <parameter type-id='b89fcf38'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
